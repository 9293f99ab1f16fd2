//! The insides of the `concierge` binary. They are no API; docs/architecture.md has the map.

mod adapters;
mod app;
mod domain;
mod ports;
mod specialists;
mod wiring;

pub use wiring::main;
