//! `concierge` runs an AI agent from a config file. docs/architecture.md has the map.

mod adapters;
mod app;
mod domain;
mod ports;
mod specialists;
mod wiring;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    wiring::main()
}
