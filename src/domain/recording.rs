//! What is kept of each call to a model.

use jiff::Timestamp;

use super::{
    spending::{Charge, Spend},
    step::Step,
};

pub const CONVERSING: &str = "converse";
pub const EXTRACTING: &str = "extract";

/// One attempt to ask a model.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ModelCall {
    /// `converse`, `summarise` or `extract`.
    pub purpose: String,
    pub model: String,
    pub started_at: Timestamp,
    pub elapsed_ms: u64,
    /// The body as it was sent. Empty if nothing was, or if it was not recorded.
    pub request: String,
    pub reply: Option<Step>,
    pub failure: Option<String>,
    pub spend: Spend,
}

/// What is stored beside the journal, so that no turn has to load it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Recording {
    pub calls: Vec<ModelCall>,
    pub charges: Vec<Charge>,
}
