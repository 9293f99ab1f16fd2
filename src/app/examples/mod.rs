//! The use cases by example, on fake ports and paused time. `Stage` holds an engine and everything around it.

mod admitting;
mod approving;
mod discovery;
mod doors;
mod driving;
mod effects;
mod following;
mod models;
mod peers;
mod stage;
mod store;
mod sweeping;
mod tasks;
mod timekeeping;
mod timers;
mod upkeep;
