//! The planner's answer: each result under its source, then what it has to say itself.

use serde_json::Value;

use super::{
    arguments::properties,
    details::Role,
    draft::Draft,
    labels::{capital, label},
    results::Results,
};
use crate::domain::{
    catalog::{Target, ToolSpec},
    content::{Status, ToolCall},
    markers::FORGOTTEN,
    model::Situation,
    report::paragraphs,
    routing::Router,
    text::{one_line, title},
};

/// What the planner made of a message.
#[derive(Default)]
pub struct Plan<'a> {
    pub calls: Vec<ToolCall>,
    /// Lookups that only served to find an id.
    pub unshown: Vec<String>,
    pub noted: Vec<String>,
    pub remarks: Vec<Remark<'a>>,
    /// What the user's answer will complete.
    pub open: Option<Draft<'a>>,
    pub is_refusal: bool,
}

pub enum Remark<'a> {
    Memories,
    Welcome,
    /// To a yes that has no card and no question.
    NothingWaits,
    ForgotNothing,
    /// A request that nothing on offer matches.
    Beyond(String),
    NotUnderstood(Vec<String>),
    /// Words that a lookup went without.
    LeftOut(Vec<String>),
    Missing(&'a ToolSpec, Vec<String>),
    /// A number that could be the guests or the hour.
    WhatNumber(i64),
    WhichOne,
    WhatChange,
    WhatInstead,
}

pub fn answer(made: &[&ToolCall], plan: &Plan, router: &Router, situation: &Situation) -> String {
    let say = |english: &str, vietnamese: &str| situation.language.pick(english, vietnamese).to_owned();
    let shown: Vec<_> = made.iter().filter(|call| !plan.unshown.contains(&call.name)).collect();
    let has_several = shown.iter().filter(|call| call.name != "forget").count() > 1;
    let mut said: Vec<_> = shown.iter().map(|call| result(call, has_several, situation)).collect();
    if made.iter().all(|call| call.name == "forget") && plan.open.is_none() && !plan.noted.is_empty() {
        said.push(format!("{} {}.", say("Noted:", "Mình đã ghi nhận:"), plan.noted.join("; ")));
    }
    said.extend(plan.remarks.iter().map(|remark| remark.in_words(situation)));
    if said.is_empty() {
        said.push(if plan.is_refusal {
            say("Understood.", "Mình hiểu rồi.")
        } else {
            introduction(router, situation)
        });
    }
    let is_short = made.is_empty() || plan.remarks.iter().any(|remark| matches!(remark, Remark::Beyond(_)));
    if is_short && plan.open.is_none() && !situation.catalog.unreachable.is_empty() {
        said.push(format!(
            "{} {}.",
            say("Unreachable now:", "Hiện không kết nối được:"),
            situation.catalog.unreachable.join(", ")
        ));
    }
    paragraphs(said)
}

fn introduction(router: &Router, situation: &Situation) -> String {
    let language = situation.language;
    let offer = |tool: &ToolSpec| {
        let mut sentences = tool.description.split(" Skill ").next().unwrap_or_default().split(". ");
        let (first, name) = (sentences.next().unwrap_or_default(), capital(&label(&tool.name, language)));
        // A later sentence, or our word for its name, may be in Vietnamese.
        let translated = sentences.chain([name.as_str()]).find(|text| language.pick(false, !text.is_ascii()));
        format!("\n- {}.", one_line(translated.unwrap_or(first), 160).trim_end_matches('.'))
    };
    let offers: String = router.tools().take(12).map(offer).collect();
    let limit = language.pick(
        "I am the offline planner, and follow only simple requests. For anything else I need a language model.",
        "Mình là bộ lập kế hoạch ngoại tuyến, chỉ hiểu các yêu cầu đơn giản. Việc khác thì cần một mô hình ngôn ngữ.",
    );
    if offers.is_empty() {
        limit.to_owned()
    } else {
        format!("{limit} {}\n{offers}", language.pick("Within reach:", "Hiện có:"))
    }
}

impl Remark<'_> {
    fn in_words(&self, situation: &Situation) -> String {
        let say = |english: &str, vietnamese: &str| situation.language.pick(english, vietnamese).to_owned();
        let quoted = |words: &[String]| format!("“{}”", one_line(&words.join(" "), 200));
        match self {
            Self::Memories if situation.recalled.is_empty() => {
                say("I remember nothing about you yet.", "Mình chưa nhớ gì về bạn.")
            }
            Self::Memories => {
                say("I remember:", "Mình nhớ:")
                    + &situation.recalled.iter().map(|fact| format!("\n- {}", one_line(fact, 500))).collect::<String>()
            }
            Self::Welcome => say("You are welcome.", "Rất vui được giúp bạn."),
            Self::NothingWaits => say("Nothing is waiting for your yes.", "Hiện không có việc nào chờ bạn đồng ý."),
            Self::WhatNumber(number) => say(
                &format!("Which do you mean: “{number} people”, or a time such as “19:30”?"),
                &format!("Ý bạn là “{number} người” hay một giờ, ví dụ “19:30”?"),
            ),
            Self::ForgotNothing => say(
                "That names no single fact that I remember, so I forgot nothing.",
                "Không có điều nào mình nhớ khớp hẳn với ý đó, nên mình giữ nguyên tất cả.",
            ),
            Self::Beyond(request) => {
                let request = one_line(request, 200);
                say(
                    &format!("I need a language model or another tool for this, so I could not do it: “{request}”."),
                    &format!(
                        "Việc này cần một mô hình ngôn ngữ hoặc công cụ khác, nên mình chưa làm được: “{request}”."
                    ),
                )
            }
            Self::NotUnderstood(words) => say(
                &format!(
                    "I did not understand {}, so I have prepared nothing new. I need a language model for this.",
                    quoted(words)
                ),
                &format!("Mình chưa hiểu {}, nên chưa soạn gì mới. Việc này cần một mô hình ngôn ngữ.", quoted(words)),
            ),
            Self::LeftOut(words) => say(
                &format!("I left out {}; I need a language model for that.", quoted(words)),
                &format!("Mình đã bỏ qua {}; phần đó cần một mô hình ngôn ngữ.", quoted(words)),
            ),
            Self::Missing(tool, names) => {
                let mut wanted: Vec<_> = names.iter().map(|name| wanted(tool, name, situation)).collect();
                let last = wanted.pop().unwrap_or_default();
                let all = if wanted.is_empty() {
                    last
                } else {
                    format!("{} {} {last}", wanted.join(", "), say("and", "và"))
                };
                say(&format!("Could you tell me the {all}?"), &format!("Bạn cho mình biết {all} nhé?"))
            }
            Self::WhichOne => say(
                "Which one do you mean, by its day, time or reference?",
                "Bạn chọn lượt nào, theo ngày, giờ hay mã?",
            ),
            Self::WhatChange => {
                say("What is the new date, time or number of guests?", "Ngày, giờ hoặc số người mới là gì?")
            }
            Self::WhatInstead => say("What would you like instead?", "Bạn muốn chọn lại thế nào?"),
        }
    }
}

/// An argument's name, with what an answer could be.
fn wanted(tool: &ToolSpec, name: &str, situation: &Situation) -> String {
    let choices = properties(tool).find(|(own, _)| *own == name).and_then(|(_, schema)| schema["enum"].as_array());
    let label = label(name, situation.language);
    match choices {
        Some(choices) => {
            let names = choices
                .iter()
                .filter_map(Value::as_str)
                .take(12)
                .map(|choice| Results { tool, situation }.choice(choice));
            format!("{label} ({})", names.collect::<Vec<_>>().join(", "))
        }
        None if Role::of(name) == Some(Role::Time) => {
            format!("{label} ({} 19:30)", situation.language.pick("such as", "ví dụ"))
        }
        None => label,
    }
}

fn result(call: &ToolCall, has_heading: bool, situation: &Situation) -> String {
    let say = |english: &str, vietnamese: &str| situation.language.pick(english, vietnamese).to_owned();
    let (Some(result), Some(tool)) = (&call.result, situation.catalog.resolve(&call.name)) else {
        return String::new();
    };
    let (text, is_memory) = (result.content.text(), matches!(tool.target, Target::Memory(_)));
    let only_reads = matches!(tool.target, Target::Tool { read_only: true, .. });
    let body = match result.status {
        // An agent that holds a card may have answered other parts too.
        Status::Awaiting if result.callee.is_some() && !text.trim().is_empty() => text.trim().to_owned(),
        Status::Awaiting => {
            say("I prepared this request for you to decide on.", "Mình soạn yêu cầu này để bạn quyết định.")
        }
        Status::Running => say("This takes a while.", "Việc này cần thêm chút thời gian."),
        Status::Denied => say("A policy does not allow this.", "Chính sách không cho phép việc này."),
        Status::Unknown if !only_reads => say(
            "No answer came, so it may or may not have been done.",
            "Không có phản hồi nên chưa rõ việc này đã được thực hiện hay chưa.",
        ),
        // A refusal that is a sentence was written for people.
        Status::Failed if text.starts_with(char::is_uppercase) && text.ends_with('.') => one_line(&text, 1_000),
        Status::Failed | Status::Unknown => {
            say("This could not be done just now. Please try again.", "Việc này hiện chưa làm được. Bạn thử lại nhé.")
        }
        Status::Ok if is_memory => match text.strip_prefix(FORGOTTEN) {
            Some(facts) => say("I have forgotten this", "Mình đã quên điều này") + facts,
            None => Remark::ForgotNothing.in_words(situation),
        },
        Status::Ok | Status::Question => match serde_json::from_str(&text) {
            Ok(Value::Object(fields)) => Results { tool, situation }.in_markdown(&fields),
            _ => text.trim().to_owned(),
        },
    };
    let body = if body.is_empty() { say("Nothing was found.", "Không tìm thấy gì.") } else { body };
    let heading = label(&call.name, situation.language);
    match tool.target {
        _ if is_memory || !has_heading => body,
        Target::Agent { .. } => {
            format!(
                "### {}\n\n{}",
                if heading.is_ascii() { title(&heading) } else { capital(&heading) },
                format!("\n{body}").replace("\n### ", "\n#### ").trim_start()
            )
        }
        _ => format!("### {}\n\n{body}", capital(&heading)),
    }
}
