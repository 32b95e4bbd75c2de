//! Tests of the ledger, its reports, and the Codex and Gemini adapters, run through the binary.
#![cfg(unix)]

mod codex_and_gemini;
mod discover;
mod environment;
mod estimate;
mod gain;
mod ledger;
mod utility_commands;
