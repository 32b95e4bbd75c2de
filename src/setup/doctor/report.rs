//! The findings of the checks.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FindingSeverity {
    Ok,
    Note,
    Problem,
}

#[derive(Default)]
pub struct DoctorReport {
    /// The text of a problem names its fix.
    pub findings: Vec<(FindingSeverity, String)>,
}

impl DoctorReport {
    pub(super) fn add(&mut self, severity: FindingSeverity, text: impl Into<String>) {
        self.findings.push((severity, text.into()));
    }

    pub(super) fn add_problems_or_ok(&mut self, problems: Vec<String>, ok_message: &str) {
        if problems.is_empty() {
            self.add(FindingSeverity::Ok, ok_message);
        }
        problems.into_iter().for_each(|problem| self.add(FindingSeverity::Problem, problem));
    }
}
