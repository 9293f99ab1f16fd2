//! Tools and agents that answer from a script, for `eval` and `replay`.
//!
//! Invariant: nothing that may write is passed on to a real tool or to an agent of another process.

mod agents;
mod json;
mod offers;
mod script;
mod tools;

pub use agents::MockedAgents;
pub use json::{Json, same};
pub use offers::{MockAgent, MockTool, Offered, Offers};
pub use script::{Ending, Mock, MockCard, Script};
pub use tools::MockedTools;
