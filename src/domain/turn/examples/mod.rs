//! The rules of a turn, by example. `Scene` plays the user, the model and the remote ends.

mod approvals;
mod budgets;
mod context;
mod guided;
mod last_word;
mod recovery;
mod scene;
