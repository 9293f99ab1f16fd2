//! The operator's own documents, offered as the tool `search_documents` of a server that needs no MCP.

mod folder;
mod keeping;
mod library;
mod splitting;
mod tool;

pub use folder::Folder;
pub use library::Library;
pub use tool::{SERVER, WithDocuments};
