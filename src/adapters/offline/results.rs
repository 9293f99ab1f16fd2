//! A tool's data as sentences and tables.

use jiff::{Timestamp, civil::Date};
use serde_json::{Map, Value};

use super::{
    arguments::{names_of, properties},
    labels::{capital, label, sentence},
};
use crate::domain::{catalog::ToolSpec, dates, model::Situation, report::paragraphs, text::one_line};

/// For programs.
const UNSHOWN_COLUMNS: [&str; 2] = ["created_at", "status"];
/// An id shorter than this is only a row's number.
const SHORTEST_REFERENCE: usize = 6;

pub struct Results<'a> {
    pub tool: &'a ToolSpec,
    pub situation: &'a Situation,
}

impl Results<'_> {
    pub fn in_markdown(&self, fields: &Map<String, Value>) -> String {
        let language = self.situation.language;
        let (mut sentences, mut plain, mut tables) = (Vec::new(), Map::new(), Vec::new());
        for (name, value) in fields.iter().filter(|(name, _)| *name != "source") {
            let said = sentence(name, &self.inline(value), language).filter(|_| !value.is_null());
            match value {
                Value::Array(rows) if value[0].is_object() => tables.push(self.table(rows)),
                Value::Object(inner) if inner.contains_key("id") => {
                    tables.push(self.table(std::slice::from_ref(value)))
                }
                Value::Object(inner) if inner.values().any(|rows| rows[0].is_object()) => {
                    let part = |(name, rows): (&String, &Value)| {
                        Some(format!("**{}**\n\n{}", capital(&self.in_words(name, 1)), self.table(rows.as_array()?)))
                    };
                    tables.extend(inner.iter().filter_map(part));
                }
                Value::Object(inner) => plain.extend(inner.clone()),
                _ if said.is_none() => drop(plain.insert(name.clone(), value.clone())),
                _ => {}
            }
            sentences.extend(said);
        }
        if let Some(summary) = fields.get("summary") {
            (sentences, plain) = (vec![self.inline(summary)], Map::new());
        }
        let item = |(name, value): (&String, &Value)| {
            Some(self.inline(value))
                .filter(|text| !text.is_empty())
                .map(|text| format!("- {}: {text}\n", capital(&label(name, language))))
        };
        let source = fields.get("source").map(|source| match self.inline(source) {
            source if source.starts_with("sample data") => {
                language.pick(format!("*From {source}.*"), "*Đây là dữ liệu mẫu.*".into())
            }
            source => format!("*{}: {source}*", language.pick("Source", "Nguồn")),
        });
        let lead = [sentences.join(" "), plain.iter().filter_map(item).collect()];
        paragraphs(lead.into_iter().chain(tables).chain(source))
    }

    fn table(&self, rows: &[Value]) -> String {
        let is_shown = |name: &&String| {
            let shortest = if *name == "id" { SHORTEST_REFERENCE } else { 1 };
            !UNSHOWN_COLUMNS.contains(&name.as_str())
                && rows.iter().any(|row| self.inline(&row[name]).len() >= shortest)
        };
        let columns: Vec<_> =
            rows.iter().take(1).filter_map(Value::as_object).flat_map(Map::keys).filter(is_shown).collect();
        let line = |cell: &dyn Fn(&str) -> String| {
            format!("| {} |\n", Vec::from_iter(columns.iter().map(|name| cell(name))).join(" | "))
        };
        let head = line(&|name| capital(&label(name, self.situation.language)));
        let rule = line(&|name| if rows[0][name].is_number() { "--:" } else { "---" }.to_owned());
        head + &rule + &rows.iter().map(|row| line(&|name| self.inline(&row[name]))).collect::<String>()
    }

    /// One of the tool's choices by its name in the user's language, and other text as it is.
    pub fn choice(&self, text: &str) -> String {
        self.in_words(text, 0)
    }

    /// As a key of a result, a choice's own name is a code, so it is `skipped`.
    fn in_words(&self, text: &str, skipped: usize) -> String {
        let offers = |schema: &&Value| {
            schema["enum"].as_array().is_some_and(|options| options.iter().any(|option| option == text))
        };
        let schema = properties(self.tool).map(|(_, schema)| schema).find(offers);
        let mut names = schema.into_iter().flat_map(|schema| names_of(schema, text)).skip(skipped);
        names.find(|name| self.situation.language.pick(name.is_ascii(), !name.is_ascii())).unwrap_or(text).to_owned()
    }

    fn inline(&self, value: &Value) -> String {
        let Situation { now, language, .. } = self.situation;
        let day = |day: Date| dates::in_words(day, now.date(), *language);
        match value {
            Value::Null => String::new(),
            Value::String(text) => match (text.parse::<Timestamp>(), text.parse::<Date>()) {
                (Ok(at), _) => at.to_zoned_datetime(now.time_zone().clone()).strftime("%d/%m/%Y %H:%M").to_string(),
                (_, Ok(date)) if text.len() == 10 => day(date),
                _ => one_line(&self.choice(text), 1_000).replace('|', "\\|"),
            },
            Value::Array(items) => items.iter().map(|item| self.inline(item)).collect::<Vec<_>>().join(", "),
            Value::Object(fields) => fields.values().map(|value| self.inline(value)).collect::<Vec<_>>().join(", "),
            Value::Number(number) if number.as_u64().is_some_and(|number| number >= 10_000) => {
                let digits = number.to_string();
                let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
                groups.collect::<Vec<_>>().join(language.pick(",", "."))
            }
            Value::Bool(_) | Value::Number(_) => value.to_string(),
        }
    }
}
