//! How the agent shows itself to the people who chat with it.

use std::sync::Arc;

#[derive(Debug, Clone, Default)]
pub struct Page {
    pub title: Option<String>,
    /// As `#rrggbb`.
    pub color: Option<String>,
    pub logo: Option<Logo>,
    /// Users get no steps, raw results or internal names. Cards and receipts stay exact.
    pub is_for_guests: bool,
    /// Anyone may get an identity from the server.
    pub takes_visitors: bool,
}

#[derive(Debug, Clone)]
pub struct Logo {
    pub media_type: &'static str,
    pub bytes: Arc<[u8]>,
}
