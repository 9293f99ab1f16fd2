//! The engine's own tools for what does not fit in a prompt: the rest of a long result, and the other tools.

use serde_json::Value;

use super::{Turn, planning::text_argument};
use crate::domain::{
    content::{Status, ToolResult},
    file::{FileRef, Opened},
    request::LONGEST_MESSAGE,
    selection, step,
};

impl Turn {
    pub(super) fn search_tools(&self, arguments: &Value) -> ToolResult {
        let tools: Vec<_> = self.setting.catalog.offered().cloned().collect();
        text_argument(arguments, "query", LONGEST_MESSAGE)
            .map_or_else(ToolResult::held_back, |query| ToolResult::new(Status::Ok, selection::search(&tools, &query)))
    }

    pub(super) fn read_result(&self, arguments: &Value) -> ToolResult {
        let text_of =
            |file: &FileRef| if let Some(Opened::Text(text)) = self.opened.get(&file.id) { Some(text) } else { None };
        let in_exchanges = self.state.exchanges.iter().flat_map(|exchange| {
            let results = step::calls(&exchange.steps).filter_map(|call| call.result.as_ref()?.whole.as_ref());
            exchange.files().filter_map(text_of).chain(results)
        });
        let held: Vec<_> = self.state.files.iter().filter_map(text_of).chain(in_exchanges).collect();
        let id = arguments["id"].as_str().map(str::trim).filter(|id| !id.is_empty());
        let Some(long) = held.into_iter().rfind(|long| id.is_none_or(|id| id == long.id)) else {
            return ToolResult::held_back("no long result or file has that id. Leave `id` out for the latest.");
        };
        let length = self.conduct().result_chars;
        let offset = arguments["offset"].as_u64().or_else(|| arguments["offset"].as_str()?.parse().ok());
        let text = match text_argument(arguments, "query", LONGEST_MESSAGE) {
            Ok(query) => long.search(&query, length),
            Err(_) => long.part(offset.map_or(length, |offset| offset.min(u32::MAX.into()) as usize), length),
        };
        ToolResult::new(Status::Ok, text)
    }
}
