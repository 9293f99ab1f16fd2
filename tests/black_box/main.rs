//! Tests that start the real program and need nothing but Rust.

mod architecture;
mod bundled;
mod model;
mod sample_contract;
mod support;
mod turn;
