//! Taking a file in: finding out what it is, making of it what a model can read, and storing both.

mod decoding;
mod reading;
mod store;

pub use decoding::{Format, PAGE_BREAK, decode_for_parent};
pub use reading::{Refused, read_apart, text_of};
pub use store::{FileError, FileStore, Upload};
