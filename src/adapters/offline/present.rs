//! Results as readable Markdown, each credited to its source.

use serde_json::{Map, Value};

use super::speech::pick;
use crate::domain::{
    catalog::Target,
    content::{Status, ToolCall},
    language::Language,
    markers::{NO_TEXT, failure},
    model::Situation,
    report::paragraphs,
    routing::Router,
    text::{clip, one_line},
};

const NAMES_IN_VIETNAMESE: [(&str, &str); 6] = [
    ("date", "ngày"),
    ("time", "giờ"),
    ("party size", "số người"),
    ("destination", "điểm đến"),
    ("symbol", "mã cổ phiếu"),
    ("sector", "ngành"),
];

/// What the planner made of a message.
#[derive(Default)]
pub struct Plan {
    pub calls: Vec<ToolCall>,
    pub noted: Vec<String>,
    pub missing: Vec<String>,
    /// Requests that nothing on offer matches.
    pub beyond: Vec<String>,
    pub is_refusal: bool,
    pub asks_for_memories: bool,
}

pub fn question(missing: &[String], language: Language) -> String {
    let translate = |name: &str| {
        NAMES_IN_VIETNAMESE.iter().find(|(english, _)| *english == name).map_or(name, |(_, word)| word).to_owned()
    };
    let translated: Vec<_> = missing.iter().map(|name| translate(name)).collect();
    pick(
        language,
        format!("Could you tell me the {}?", missing.join(", ")),
        format!("Bạn cho mình biết {} nhé?", translated.join(", ")),
    )
}

pub fn answer(made: &[&ToolCall], plan: &Plan, router: &Router, situation: &Situation) -> String {
    let say = |english: &str, vietnamese: &str| pick(situation.language, english, vietnamese).to_owned();
    let mut said: Vec<_> = made.iter().map(|call| result(call, situation)).collect();
    if made.is_empty() && !plan.noted.is_empty() {
        said.push(format!("{} {}.", say("Noted:", "Mình đã ghi nhận:"), plan.noted.join("; ")));
    }
    if plan.asks_for_memories {
        let facts: String = situation.recalled.iter().map(|fact| format!("\n- {}", one_line(fact, 500))).collect();
        said.push(if facts.is_empty() {
            say("I remember nothing about you yet.", "Mình chưa nhớ gì về bạn.")
        } else {
            say("I remember:", "Mình nhớ:") + &facts
        });
    }
    for request in &plan.beyond {
        let why = say(
            "Nothing that I can reach matches this, so I could not do it:",
            "Mình chưa làm được việc này vì không có công cụ phù hợp:",
        );
        said.push(format!("{why} “{}”.", one_line(request, 200)));
    }
    if !plan.missing.is_empty() {
        said.push(question(&plan.missing, situation.language));
    }
    if said.is_empty() && plan.is_refusal {
        said.push(say("Understood.", "Mình hiểu rồi."));
    }
    if said.is_empty() {
        let first_sentence =
            |text: &str| clip(text.split(". ").next().unwrap_or_default(), 160).trim_end_matches('.').to_owned();
        let offers: String = router
            .tools()
            .take(12)
            .map(|tool| format!("\n- {}.", one_line(&first_sentence(&tool.description), 160)))
            .collect();
        let limit = say(
            "I am the offline planner, not a language model, and found no request here that I know.",
            "Mình là bộ lập kế hoạch ngoại tuyến, không phải mô hình ngôn ngữ, và chưa nhận ra yêu cầu nào.",
        );
        said.push(if offers.is_empty() {
            limit
        } else {
            format!("{limit} {}\n{offers}", say("Within reach:", "Hiện có:"))
        });
    }
    if !situation.catalog.unreachable.is_empty()
        && (made.is_empty() || !plan.beyond.is_empty())
        && plan.missing.is_empty()
    {
        said.push(format!(
            "{} {}.",
            say("Unreachable now:", "Hiện không kết nối được:"),
            situation.catalog.unreachable.join(", ")
        ));
    }
    paragraphs(said)
}

fn result(call: &ToolCall, situation: &Situation) -> String {
    let say = |english: &str, vietnamese: &str| pick(situation.language, english, vietnamese).to_owned();
    let Some(result) = &call.result else { return String::new() };
    let body = match result.status {
        Status::Awaiting => say("Ready, and waiting for your confirmation.", "Đã sẵn sàng, đang chờ bạn xác nhận."),
        Status::Denied => say("A policy does not allow this.", "Chính sách không cho phép việc này."),
        Status::Unknown => say(
            "No answer came, so it may or may not have been done.",
            "Không có phản hồi nên chưa rõ việc này đã được thực hiện hay chưa.",
        ),
        Status::Failed => {
            format!("{} {}", say("This part could not be done:", "Phần này chưa làm được:"), failure(result))
        }
        Status::Ok | Status::Question => {
            match (result.content.text().trim(), serde_json::from_str(&result.content.text())) {
                (_, Ok(Value::Object(fields))) => fields_in_markdown(&fields),
                ("", _) => NO_TEXT.to_owned(),
                (text, _) => text.to_owned(),
            }
        }
    };
    match situation.catalog.resolve(&call.name).map(|tool| &tool.target) {
        Some(Target::Memory(_)) => body,
        Some(Target::Tool { server, .. }) => format!("### {} ({server})\n\n{body}", label(&call.name)),
        _ => format!("### {}\n\n{}", call.name, nested(&body)),
    }
}

/// An agent's answer, to go under our heading. A lone heading of its own would only repeat that.
fn nested(answer: &str) -> String {
    match answer.strip_prefix("### ").and_then(|rest| rest.split_once("\n\n")) {
        Some((_, rest)) if !rest.contains("\n### ") => rest.to_owned(),
        _ => format!("\n{answer}").replace("\n### ", "\n#### ").trim_start().to_owned(),
    }
}

fn label(name: &str) -> String {
    let spaced = one_line(&name.replace('_', " "), 60);
    spaced.chars().take(1).flat_map(char::to_uppercase).chain(spaced.chars().skip(1)).collect()
}

/// Lists of objects as tables, then the plain values on one line.
fn fields_in_markdown(fields: &Map<String, Value>) -> String {
    let (mut values, mut blocks) = (Vec::new(), Vec::new());
    let has_several_tables = fields.values().filter(|value| value[0].is_object()).count() > 1;
    for (name, value) in fields.iter().filter(|(_, value)| !inline(value).is_empty()) {
        match (value, value[0].as_object()) {
            (Value::Array(rows), Some(first)) => {
                let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
                let rule = |value: &Value| if value.is_number() { "--:" } else { "---" }.to_owned();
                let head =
                    line(first.keys().map(|name| label(name)).collect()) + &line(first.values().map(rule).collect());
                let body: String =
                    rows.iter().map(|row| line(first.keys().map(|name| inline(&row[name])).collect())).collect();
                let caption = if has_several_tables { format!("**{}**\n\n", label(name)) } else { String::new() };
                blocks.push(format!("{caption}{head}{body}"));
            }
            (Value::Object(inner), _) => blocks.push(format!("**{}**\n{}", label(name), fields_in_markdown(inner))),
            _ => values.push(format!("{}: {}", label(name), inline(value))),
        }
    }
    paragraphs(blocks.into_iter().chain([values.join(" · ")]))
}

fn inline(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => one_line(text, 1_000).replace('|', "\\|"),
        Value::Array(items) => items.iter().map(inline).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{name} {}", inline(value))).collect::<Vec<_>>().join(", ")
        }
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}
