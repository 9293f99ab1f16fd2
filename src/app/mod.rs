//! The use cases, written against ports. They know no protocol and no database.

mod approvers;
mod background;
mod calling;
mod chats;
mod deleting;
mod delivering;
mod directory;
mod driver;
mod effect_runner;
mod engine;
#[cfg(test)]
mod examples;
mod feed;
mod files;
mod following;
mod holders;
mod inspecting;
mod memory_service;
mod memory_upkeep;
mod meter;
mod model_call;
mod model_gate;
mod pushes;
mod records;
mod reminders;
mod setup;
mod sweeper;
mod tasks;
mod timekeeping;
mod tool_specs;
mod updates;

pub use approvers::ReviewError;
pub use directory::{Directory, Reachability};
pub use engine::{Capacity, Engine, Ports, Refusal};
pub use following::Following;
pub use inspecting::{Inspection, read_timeline};
pub use memory_service::MemoryService;
pub use memory_upkeep::{MemoryUpkeep, embed_each};
pub use model_gate::ModelGate;
pub use reminders::{ReminderError, Upcoming};
pub use setup::{Model, OpenTools, Parts, Setup};
pub use tasks::{Destination, TaskError, TaskRecord, Tasks};
pub use updates::{Cursor, MemoryChange, Update, UpdateProjector};

pub use crate::ports::{StoreError, StoreResult};
