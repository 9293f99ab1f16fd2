//! The rules of a turn, by example. `Scene` plays the user, the model and the remote ends.

mod answering;
mod approvals;
mod approvers;
mod background;
mod budgets;
mod chains;
mod checks;
mod context;
mod files;
mod guided;
mod holes;
mod last_word;
mod later;
mod ledger;
mod looking_up;
mod questions;
mod recovery;
mod reminders;
mod rules;
pub(super) mod scene;
