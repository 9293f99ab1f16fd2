//! The use cases, written against ports. They know no protocol and no database.

mod calls;
mod directory;
mod driver;
mod engine;
mod feed;
mod following;
mod memory_upkeep;
mod model_call;
mod model_gate;
mod narration;
mod recollection;
mod sweeper;

pub use directory::{Directory, Reachability};
pub use engine::{Capacity, Engine, Ports, Refusal};
pub use following::Following;
pub use memory_upkeep::MemoryUpkeep;
pub use model_gate::ModelGate;
pub use narration::{Cursor, MemoryChange, Narrator, Update};
pub use recollection::Recollection;
