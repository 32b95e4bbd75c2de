//! How much of a command's output a host passes to the model. Each host defines its own limits.

/// The smallest budget. A smaller one would hold little but the marker, so output of up to this
/// length is never truncated.
pub const MIN_BUDGET_CHARS: usize = 1_000;

/// The limit on one kind of output, in characters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    /// The host does not truncate output of up to this length, and neither does curt.
    pub max_chars: usize,
    /// The length to which the host truncates longer output.
    pub truncated_chars: usize,
    /// The length to which curt truncates longer output. With `None`, the host truncates it.
    pub budget: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub passed: Limit,
    pub failed: Limit,
}

impl Limits {
    /// Claude Code's defaults. It counts its own `Exit code` line against 11,000.
    pub const CLAUDE: Self = Self {
        passed: Limit { max_chars: 30_000, truncated_chars: 2_000, budget: Some(4_000) },
        failed: Limit { max_chars: 10_985, truncated_chars: 10_000, budget: Some(10_000) },
    };

    /// The limits without a known host. Nothing is truncated, and the length only caps the recorded
    /// saving.
    pub const NO_HOST: Self =
        Self::uniform(Limit { max_chars: 30_000, truncated_chars: 30_000, budget: None });

    /// For `curt filter --exit N`, which fits an output into what Claude Code shows untruncated.
    pub const PIPE: Self =
        Self { passed: Limit { budget: Some(30_000), ..Self::CLAUDE.passed }, ..Self::CLAUDE };

    pub const fn uniform(limit: Limit) -> Self {
        Self { passed: limit, failed: limit }
    }

    pub fn select(&self, is_failure: bool) -> Limit {
        if is_failure { self.failed } else { self.passed }
    }
}

/// The number of UTF-8 characters in `text`, and at least a third of its length if it is invalid.
pub fn count_chars(text: &[u8]) -> usize {
    bytecount::num_chars(text).max(text.len() / 3)
}
