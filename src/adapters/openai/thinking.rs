//! Keeps `<think>` text and unparsed `<tool_call>` text out of the answer, wherever the chunks are cut.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
const CALL: &str = "<tool_call>";
const TAGS: [&str; 3] = [OPEN, CLOSE, CALL];

#[derive(Default)]
pub struct Answer {
    text: String,
    /// May be the start of a tag.
    held: String,
    thinking: bool,
    has_thought: bool,
    pub has_unparsed_call: bool,
    shown: usize,
    /// What was shown turned out to be thought.
    retracted: bool,
}

impl Answer {
    pub fn push(&mut self, chunk: &str) {
        let joined;
        let mut rest = chunk;
        if !self.held.is_empty() {
            joined = std::mem::take(&mut self.held) + chunk;
            rest = &joined;
        }
        while let Some(bracket) = rest.find('<') {
            self.write(&rest[..bracket]);
            rest = &rest[bracket..];
            if let Some(tag) = TAGS.into_iter().find(|tag| rest.starts_with(tag)) {
                self.meet(tag);
                rest = &rest[tag.len()..];
            } else if TAGS.iter().any(|tag| tag.starts_with(rest)) {
                self.held = rest.to_owned();
                return;
            } else {
                self.write("<");
                rest = &rest[1..];
            }
        }
        self.write(rest);
    }

    fn meet(&mut self, tag: &str) {
        match tag {
            OPEN => self.thinking = true,
            // Some templates open the thought in the prompt.
            CLOSE if !self.thinking && !self.has_thought => {
                self.text.clear();
                self.retracted |= std::mem::take(&mut self.shown) > 0;
                (self.has_thought, self.has_unparsed_call) = (true, false);
            }
            CLOSE => (self.thinking, self.has_thought) = (false, true),
            _ => self.has_unparsed_call |= !self.thinking,
        }
    }

    fn write(&mut self, text: &str) {
        if !self.thinking && !self.has_unparsed_call {
            self.text.push_str(if self.text.is_empty() { text.trim_start() } else { text });
        }
    }

    /// What to show since the last call, and whether it follows what was shown before.
    pub fn news(&mut self) -> Option<(&str, bool)> {
        let from = std::mem::replace(&mut self.shown, self.text.len());
        let retracted = std::mem::take(&mut self.retracted);
        (retracted || from < self.text.len()).then(|| (&self.text[from..], !retracted))
    }

    pub fn finish(mut self) -> String {
        let held = std::mem::take(&mut self.held);
        self.write(&held);
        self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thoughts_stay_out_however_the_text_is_cut() {
        for (written, expected) in [
            ("<think>hm</think>\n\nXin chào", "Xin chào"),
            ("hm, so</think>Hello", "Hello"),
            ("Hello<think>never closed", "Hello"),
            ("1 < 2 <b> <thin", "1 < 2 <b> <thin"),
            ("Wait.<tool_call>{}</tool_call>", "Wait."),
        ] {
            for (cut, _) in written.char_indices() {
                let (mut answer, mut shown) = (Answer::default(), String::new());
                for piece in [&written[..cut], &written[cut..]] {
                    answer.push(piece);
                    if let Some((text, append)) = answer.news() {
                        shown = if append { shown + text } else { text.to_owned() };
                    }
                }
                assert!(expected.starts_with(&shown), "{written:?} at {cut} showed {shown:?}");
                assert_eq!(answer.finish(), expected, "cut at {cut}");
            }
        }
    }
}
