//! The rules of a turn, by example. `Scene` plays the user, the model and the remote ends.

mod answering;
mod approvals;
mod approvers;
mod budgets;
mod chains;
mod checks;
mod context;
mod files;
mod guided;
mod holes;
mod last_word;
mod ledger;
mod looking_up;
mod questions;
mod recovery;
mod rules;
mod scene;
