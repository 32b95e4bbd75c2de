//! An estimate of o200k tokens that needs no vocabulary.
//!
//! Tokens mostly begin at a boundary between character classes, so the cost of a byte depends on
//! its class and that of the previous byte. The costs, in hundredths of a token, are a
//! least-squares fit to real command output. `tests/reports/estimate.rs` checks them against the
//! tokenizer.

const LOWER: u8 = 0;
const UPPER: u8 = 1;
const DIGIT: u8 = 2;
const SPACE: u8 = 3;
const NEWLINE: u8 = 4;
const SYMBOL: u8 = 5;

/// The row is the class of the previous byte, and the column that of the current byte.
const CLASS_PAIR_COSTS: [[u16; 6]; 6] = [
    [3, 79, 41, 55, 129, 0],
    [28, 23, 112, 56, 106, 0],
    [164, 131, 13, 40, 275, 32],
    [52, 0, 224, 8, 0, 21],
    [88, 35, 47, 25, 1, 0],
    [149, 109, 163, 97, 117, 22],
];

const fn classify_byte(byte: u8) -> usize {
    (match byte {
        b'a'..=b'z' => LOWER,
        b'A'..=b'Z' => UPPER,
        b'0'..=b'9' => DIGIT,
        b' ' | b'\t' => SPACE,
        b'\n' | b'\r' => NEWLINE,
        _ => SYMBOL,
    }) as usize
}

/// Separators such as `=====` merge into very long tokens.
const REPEATED_SYMBOL_COST: u16 = 2;

const fn get_cost(previous: u8, byte: u8) -> u16 {
    match byte {
        _ if byte == previous && byte.is_ascii_punctuation() => REPEATED_SYMBOL_COST,
        b'\t' | b'\n' | b'\r' | b' '..=b'~' => {
            CLASS_PAIR_COSTS[classify_byte(previous)][classify_byte(byte)]
        }
        ..=0x7f => 77,
        // A non-ASCII character is charged at its leading byte, which gives its length.
        0x80..=0xbf => 0,
        0xc0..=0xdf => 14,
        // Arrows, ticks and box drawing.
        0xe2 => 36,
        0xe0..=0xef => 58,
        0xf0.. => 139,
    }
}

/// The cost of every pair of adjacent bytes, indexed by the pair as a little-endian `u16`. With it,
/// each byte of a text takes one lookup and no branch.
static BYTE_PAIR_COSTS: [u16; 1 << 16] = {
    let (mut table, mut index) = ([0; 1 << 16], 0);
    while index < table.len() {
        let [previous, byte] = (index as u16).to_le_bytes();
        table[index] = get_cost(previous, byte);
        index += 1;
    }
    table
};

pub fn estimate_tokens(text: &[u8]) -> u64 {
    let look_up = |pair: [u8; 2]| u64::from(BYTE_PAIR_COSTS[usize::from(u16::from_le_bytes(pair))]);
    let first_cost = text.first().map_or(0, |&byte| look_up([b'\n', byte]));
    let other_costs: u64 = text.windows(2).map(|pair| look_up([pair[0], pair[1]])).sum();
    (first_cost + other_costs).div_ceil(100)
}
