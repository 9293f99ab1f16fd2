//! The sentences that the engine itself says to users.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    approval::{Action, Approval, Receipt, ReceiptStatus},
    claims::Correction,
    form::Field,
    phrasebook::Phrases,
    reminder::Occurrence,
    report::{Question, Running, paragraphs},
    text::{code_span, one_line},
};

/// Between a request to an agent and the message that it came from.
pub const OWN_WORDS: &str = "\n\nThe user also said: ";

/// Between a request to an agent and the user's pinned facts.
pub const ABOUT_THE_USER: &str = "\n\nAbout me: ";

/// How the user can answer the open cards.
#[derive(Clone, Copy)]
pub struct Answering {
    pub typed_yes: bool,
    pub keeps_approvals: bool,
    pub has_other_question: bool,
}

/// Puts a time into the user's words and zone.
pub type Dating<'a> = &'a dyn Fn(Timestamp) -> String;

impl Phrases {
    pub fn specialist_asks(&self, question: &Question) -> String {
        format!("**{}:** {}", self.lines.agent_asks.replace("{agent}", &question.agent), code_span(&question.text))
    }

    /// Plain text, for the page to show as it is.
    pub fn correction(&self, correction: &Correction) -> String {
        match correction {
            Correction::NotYet => self.lines.no_result_yet.clone(),
            Correction::NoReminder => self.lines.no_reminder.clone(),
            Correction::Nothing => self.lines.nothing_done.clone(),
            Correction::NothingNew => self.lines.nothing_new.clone(),
            Correction::NothingElse => self.lines.nothing_else.clone(),
            Correction::NothingApproved(agents) => self.lines.nothing_approved.replace("{agents}", &agents.join(", ")),
        }
    }

    /// Those that wait for the user's yes.
    pub fn cards(&self, approvals: &[Approval], dating: Dating) -> String {
        let lines = &self.lines;
        let cards: Vec<_> = approvals.iter().filter(|card| !card.is_confirmed && card.form.is_none()).collect();
        if cards.is_empty() {
            return String::new();
        }
        let item = |card: &&Approval| {
            let warning = card.may_repeat.then(|| format!(" **{}**", lines.may_repeat));
            // The remarks in bold end with a stop of their own.
            let stop = if card.may_repeat || card.send_at.is_some() { "" } else { "." };
            let approver =
                card.approver.as_ref().map(|role| format!("{stop} {}", with_role(&lines.then_approver, role)));
            let note = card.note.as_ref().map(|note| format!(" {}", code_span(note)));
            let time = card.send_at.map(|at| format!(" **{}**", lines.sends_at.replace("{time}", &dating(at))));
            let remarks: String = [time, warning, approver, note].into_iter().flatten().collect();
            let summary = card.summary.as_ref().map(|summary| format!("{}\n  ", code_span(summary)));
            format!("- {}{}{remarks}", summary.unwrap_or_default(), describe(&card.target, &card.action))
        };
        let unsent = if cards.iter().any(|card| card.may_repeat) { "" } else { &lines.not_sent_yet };
        paragraphs([
            format!("**{}** {unsent}", lines.please_confirm),
            cards.iter().map(item).collect::<Vec<_>>().join("\n"),
        ])
    }

    /// The same, with how to answer.
    pub fn question(&self, approvals: &[Approval], answering: Answering, dating: Dating) -> String {
        let (lines, words, cards) = (&self.lines, &self.words, self.cards(approvals, dating));
        let closing = match answering {
            Answering { typed_yes: false, .. } => &lines.use_buttons,
            Answering { keeps_approvals: true, .. } => &lines.reply_or_decline,
            Answering { keeps_approvals: false, .. } => &lines.reply_or_cancel,
        };
        let yes = if answering.has_other_question { words.confirm() } else { words.yes() };
        if cards.is_empty() { cards } else { paragraphs([cards, self.with_words(closing, yes)]) }
    }

    /// Puts a tool's question, if the card is one.
    pub fn form(&self, card: &Approval, answering: Answering) -> Option<String> {
        let (form, lines) = (card.form.as_ref()?, &self.lines);
        let field = |field: Field| {
            let choices: Vec<_> = field.choices().into_iter().map(|(_, title)| code_span(title)).collect();
            let named = |value: &Value| {
                let choice = field.choices().into_iter().find(|(choice, _)| value == choice);
                choice.map_or_else(|| shown(value), |(_, title)| title.into())
            };
            let parts = [
                Some(format!("- {}{}", code_span(field.title()), if field.is_required { " \\*" } else { "" })),
                field.schema["description"].as_str().map(code_span),
                (!choices.is_empty()).then(|| choices.join(" / ")),
                field.default().map(|default| format!("({})", code_span(&named(default)))),
            ];
            parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        let closing = match form.fields().count() {
            _ if !answering.typed_yes => &lines.use_buttons,
            0 if form.link.is_some() => &lines.open_link,
            0 => &lines.reply_or_decline,
            _ if form.sole_field().is_some() => &lines.give_answer,
            _ => &lines.give_answers,
        };
        Some(paragraphs([
            self.specialist_asks(&Question { agent: plain(&card.target), text: form.message.clone() }),
            form.fields().map(field).collect::<Vec<_>>().join("\n"),
            form.link.as_ref().map(|link| format!("<{link}>")).unwrap_or_default(),
            card.note.as_deref().map(code_span).unwrap_or_default(),
            self.with_words(closing, self.words.yes()),
        ]))
    }

    fn with_words(&self, line: &str, yes: &str) -> String {
        line.replace("{yes}", &format!("**{yes}**")).replace("{no}", &format!("**{}**", self.words.no()))
    }

    /// Of those that wait for an approver, or for their time.
    pub fn waits(&self, approvals: &[Approval], dating: Dating) -> Vec<String> {
        let line = |card: &Approval| {
            let waits = match card.scheduled_for() {
                Some(at) => self.lines.scheduled.replace("{time}", &dating(at)),
                None if card.waits_for_time() => self.lines.queued.clone(),
                None => with_role(&self.lines.waits, card.awaited_role()?),
            };
            Some(format!("**{waits}** {}", describe(&card.target, &card.action)))
        };
        approvals.iter().filter_map(line).collect()
    }

    /// What runs and what waits, and how to end it. One word ends them all, and that is said.
    pub fn under_way(&self, running: &[Running], waits: Vec<String>) -> String {
        let lines = &self.lines;
        let how = match (running.len(), waits.len()) {
            (0, 0) => "",
            (1, 0) => &lines.how_to_stop,
            (0, 1) => &lines.how_to_withdraw,
            _ => &lines.how_to_end_all,
        };
        let running =
            running.iter().map(|one| format!("**{}** {}", lines.still_running, describe(&one.target, &one.action)));
        paragraphs(running.chain(waits).chain([how.replace("{withdraw}", &format!("**{}**", self.words.withdraw()))]))
    }

    pub fn stopped(&self, target: &str, action: &Action) -> String {
        format!("**{}** {}", self.lines.stopped, describe(target, action))
    }

    pub fn reminder(&self, occurrence: &Occurrence, dating: Dating) -> String {
        let lines = &self.lines;
        let heading = match occurrence.is_missed {
            true => &lines.missed_reminder.replace("{time}", &dating(occurrence.due)),
            false => &lines.reminder,
        };
        let before = |(count, first): (usize, _)| {
            lines.missed_before.replace("{count}", &count.to_string()).replace("{time}", &dating(first))
        };
        let message = code_span(&one_line(&occurrence.message, usize::MAX));
        paragraphs([format!("**{heading}** {message}")].into_iter().chain(occurrence.missed_before.map(before)))
    }

    pub fn receipt(&self, receipt: &Receipt) -> String {
        let (lines, role) = (&self.lines, receipt.decided_as.as_deref());
        let verdict = match (receipt.status, role) {
            (ReceiptStatus::Done, _) => &lines.done,
            (ReceiptStatus::Answered, _) => &lines.answered,
            (ReceiptStatus::Failed, _) => &lines.failed,
            (ReceiptStatus::Declined, None) => &lines.declined,
            (ReceiptStatus::Declined, Some(role)) => &with_role(&lines.refused_by, role),
            (ReceiptStatus::Expired, _) => &lines.expired,
            (ReceiptStatus::Unknown, _) => &lines.unknown,
        };
        let result = Some(one_line(&receipt.result, 600)).filter(|result| !result.is_empty());
        let approver = role.filter(|_| receipt.status != ReceiptStatus::Declined);
        let parts = [
            Some(format!("**{verdict}:** {}", describe(&receipt.target, &receipt.action))),
            result.map(|result| format!("→ {}", code_span(&result))),
            approver.map(|role| with_role(&lines.approved_by, role)),
            receipt.reason.as_ref().map(|reason| format!("{} {}", lines.reason, code_span(reason))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

fn with_role(line: &str, role: &str) -> String {
    line.replace("{role}", &plain(role))
}

fn plain(name: &str) -> String {
    let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    if is_word { name.to_owned() } else { code_span(name) }
}

fn shown(value: &Value) -> String {
    value.as_str().filter(|text| !text.is_empty()).map_or_else(|| value.to_string(), str::to_owned)
}

/// The whole action, with every value in a code span so that none can pose as our words.
fn describe(target: &str, action: &Action) -> String {
    let details = match action {
        Action::Request { request, files } => {
            files.iter().fold(code_span(request), |all, file| format!("{all} + {}", code_span(&file.name)))
        }
        Action::Tool { tool, arguments: Value::Object(fields) } => {
            let fields = fields.iter().map(|(name, value)| format!("{} {}", plain(name), code_span(&shown(value))));
            format!("{} ({})", code_span(tool), fields.collect::<Vec<_>>().join(", "))
        }
        Action::Tool { tool, arguments } => format!("{} {}", code_span(tool), code_span(&arguments.to_string())),
    };
    format!("{}: {details}", plain(target))
}
