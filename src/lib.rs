//! The inside of the `concierge` binary. It is a library for the fuzz targets' sake, and promises no API.
#![doc(hidden)]

pub mod adapters;
pub mod app;
pub mod domain;
pub mod ports;
pub mod specialists;
pub mod wiring;
