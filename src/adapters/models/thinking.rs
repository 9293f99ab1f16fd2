//! Keeps thoughts, and calls that the server did not parse, out of the answer, wherever the chunks are cut.
//!
//! An answer that only speaks of such a tag, in code or in quotes, is left as it is.

use serde_json::Value;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// After the two above, the marks with which families of models begin a call.
const TAGS: &[&str] = &[
    OPEN,
    CLOSE,
    "<tool_call>",
    "<tool_calls>",
    "<TOOLCALL>",
    "<function=",
    "<function_call>",
    "<function_calls>",
    "<invoke name=",
    "<minimax:tool_call>",
    "<|tool_call",
    "<|python_tag|>",
    "<|channel|>commentary to=",
    "<｜tool▁call",
    "<｜DSML｜",
    "<｜｜DSML",
    "<|DSML|",
    "<start_function_call>",
    "[TOOL_CALLS]",
    "[TOOL_REQUEST]",
];
/// An answer that begins so may be a call in bare JSON, and is not shown until it is whole.
const JSON_OPENINGS: [&str; 4] = ["{", "[{", "```json", "```\n{"];

#[derive(Default)]
pub struct VisibleText {
    text: String,
    /// May be the start of a tag.
    held: String,
    thinking: bool,
    /// A thought has ended, or the answer has named the tag, so a closing tag is only text.
    past_thought: bool,
    /// Code spans and fences both open with an odd number of backticks.
    in_code: bool,
    has_unparsed_call: bool,
    shown: usize,
    /// What was shown turned out to be thought.
    retracted: bool,
}

impl VisibleText {
    pub fn push(&mut self, chunk: &str) {
        let joined;
        let mut rest = chunk;
        if !self.held.is_empty() {
            joined = std::mem::take(&mut self.held) + chunk;
            rest = &joined;
        }
        while let Some(bracket) = rest.find(['<', '[']) {
            self.write(&rest[..bracket]);
            rest = &rest[bracket..];
            if let Some(tag) = TAGS.iter().find(|tag| rest.starts_with(*tag)) {
                self.meet(tag);
                rest = &rest[tag.len()..];
            } else if TAGS.iter().any(|tag| tag.starts_with(rest)) {
                self.held = rest.to_owned();
                return;
            } else {
                self.write(&rest[..1]);
                rest = &rest[1..];
            }
        }
        self.write(rest);
    }

    fn meet(&mut self, tag: &str) {
        let is_quoted = self.in_code || self.text.ends_with(['"', '\'', '“', '‘', '(']);
        match tag {
            CLOSE if self.thinking => (self.thinking, self.past_thought) = (false, true),
            _ if self.thinking => {}
            OPEN if is_quoted || self.text.ends_with(' ') => {
                self.past_thought = true;
                self.write(tag);
            }
            OPEN => self.thinking = true,
            CLOSE if is_quoted || self.past_thought => self.write(tag),
            // Some templates open the thought in the prompt.
            CLOSE => {
                self.text.clear();
                self.retracted |= std::mem::take(&mut self.shown) > 0;
                (self.past_thought, self.has_unparsed_call) = (true, false);
            }
            _ if is_quoted && !self.text.starts_with("```") => self.write(tag),
            _ => self.has_unparsed_call = true,
        }
    }

    fn write(&mut self, text: &str) {
        if !self.thinking && !self.has_unparsed_call {
            self.in_code ^= text.matches('`').count() % 2 == 1;
            self.text.push_str(if self.text.is_empty() { text.trim_start() } else { text });
        }
    }

    /// What to show since the last call, and whether it follows what was shown before.
    pub fn news(&mut self) -> Option<(&str, bool)> {
        let may_be_json = |opening: &&str| self.text.starts_with(opening) || opening.starts_with(&self.text);
        let end = if JSON_OPENINGS.iter().any(may_be_json) { self.shown } else { self.text.len() };
        let from = std::mem::replace(&mut self.shown, end);
        let retracted = std::mem::take(&mut self.retracted);
        (retracted || from < end).then(|| (&self.text[from..end], !retracted))
    }

    /// The answer, and whether it held a call to one of `tools`, or any marked call.
    pub fn finish(mut self, tools: &[&str]) -> (String, bool) {
        let held = std::mem::take(&mut self.held);
        self.write(&held);
        match json_call_start(&self.text, tools) {
            Some(start) => (self.text[..start].trim_end().trim_end_matches("```json").trim_end().to_owned(), true),
            None => (self.text, self.has_unparsed_call),
        }
    }
}

/// Where the text ends in JSON that names one of `tools` and gives it arguments.
fn json_call_start(text: &str, tools: &[&str]) -> Option<usize> {
    let start = text.find(['{', '[']).filter(|_| !tools.is_empty())?;
    let json = text[start..].trim_end_matches(['`', '\n', ' ']);
    let value: Value = serde_json::Deserializer::from_str(json).into_iter().next()?.ok()?;
    let call = value.get("tool_calls").unwrap_or(&value);
    let call = call.get(0).unwrap_or(call);
    let call = call.get("function").filter(|function| function.is_object()).unwrap_or(call);
    let is_call = call["name"].as_str().is_some_and(|name| tools.contains(&name))
        && call.get("arguments").or(call.get("parameters")).is_some();
    (is_call && json.ends_with(['}', ']'])).then_some(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The same wherever the text is cut, and nothing is shown that the answer does not keep.
    fn read(written: &str) -> (String, bool) {
        let results = written.char_indices().map(|(cut, _)| {
            let (mut answer, mut shown) = (VisibleText::default(), String::new());
            for piece in [&written[..cut], &written[cut..]] {
                answer.push(piece);
                if let Some((text, append)) = answer.news() {
                    shown = if append { shown + text } else { text.to_owned() };
                }
            }
            let result = answer.finish(&["book"]);
            assert!(result.0.starts_with(&shown), "{written:?} at {cut} showed {shown:?}");
            result
        });
        results.reduce(|one, other| if one == other { one } else { panic!("{one:?} or {other:?}") }).unwrap()
    }

    #[test]
    fn thoughts_stay_out() {
        for (written, expected) in [
            ("<think>hm</think>\n\nXin chào", "Xin chào"),
            ("hm, so</think>Hello", "Hello"),
            ("Hello<think>never closed", "Hello"),
            ("<think>a `tick <tool_call></think>Hello", "Hello"),
        ] {
            assert_eq!(read(written), (expected.to_owned(), false));
        }
    }

    #[test]
    fn an_answer_about_tags_is_unchanged() {
        for written in [
            "1 < 2 <b> [x] <thin",
            "Some models open with `<think>` and close with `</think>`.",
            "Some models open with <think> and close with </think>.",
            "Like so:\n```\n<think>\nhm\n</think>\n```",
            "Calls begin with `<tool_call>`.",
            r#"{"name": "Lan", "arguments": 2}"#,
        ] {
            assert_eq!(read(written), (written.to_owned(), false));
        }
    }

    #[test]
    fn a_call_is_never_an_answer() {
        for (written, expected) in [
            ("Wait.<tool_call>{}</tool_call>", "Wait."),
            ("[TOOL_CALLS]book{}", ""),
            ("<function=book>{}</function>", ""),
            (r#"{"name": "book", "parameters": {"table": 1}}"#, ""),
            ("```json\n[{\"name\": \"book\", \"arguments\": {}}]\n```", ""),
        ] {
            assert_eq!(read(written), (expected.to_owned(), true));
        }
    }
}
