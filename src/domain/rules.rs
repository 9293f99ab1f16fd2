//! The operator's rules on what may be sent, and on whose word.
//!
//! Invariant: doubt never opens the gate. It matches a rule that asks or denies, and none that allows.

use std::{cmp::Reverse, fmt, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::catalog::{Catalog, Target, ToolSpec, bare_name};

/// How far back `recent` reaches.
pub const RECENT: Duration = Duration::from_hours(24);
/// Unless its rule says otherwise.
const APPROVER_WAIT: Duration = Duration::from_hours(7 * 24);
const LABEL: &str = "rule ";

/// What a token says of its user.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Identity {
    pub roles: Vec<String>,
    pub claims: Map<String, Value>,
}

#[derive(Debug)]
pub struct Rule {
    /// Its place in the agent file, from 1.
    pub number: usize,
    /// `*` stands for any characters.
    pub tool: String,
    pub condition: Option<Condition>,
    pub then: Then,
    pub approver: Option<String>,
    pub expires: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Then {
    Allow,
    Ask,
    Deny,
}

/// `None` if it cannot be evaluated.
pub type Test = Box<dyn Fn(&Case) -> Option<bool> + Send + Sync>;

pub struct Condition {
    pub text: String,
    /// The arguments that it names.
    pub arguments: Vec<String>,
    pub reads_recent: bool,
    pub test: Test,
}

/// What a condition sees.
pub struct Case<'a> {
    pub arguments: &'a Value,
    pub user: &'a str,
    pub identity: &'a Identity,
    pub now: Timestamp,
    /// `None` if it could not be read.
    pub recent: Option<&'a [Value]>,
}

/// The rules that match a call, strictest first.
#[derive(Default)]
pub struct Verdict(Vec<Arc<Rule>>);

impl Rule {
    pub fn label(&self) -> String {
        format!("{LABEL}{}", self.number)
    }

    /// No user id holds a space.
    pub fn is_label(decider: &str) -> bool {
        decider.starts_with(LABEL)
    }

    pub fn reads_recent(&self) -> bool {
        self.condition.as_ref().is_some_and(|condition| condition.reads_recent)
    }

    pub fn approver_wait(&self) -> Duration {
        self.expires.unwrap_or(APPROVER_WAIT)
    }

    pub fn covers(&self, spec: &ToolSpec) -> bool {
        let own_name = match &spec.target {
            Target::Tool { tool, .. } => tool,
            Target::Agent { agent, .. } => &agent.label,
            Target::Forbidden => &spec.name,
            Target::Memory(_) | Target::Later | Target::AskUser | Target::SearchTools | Target::ReadResult => {
                return false;
            }
        };
        [&spec.name, own_name, bare_name(own_name)]
            .iter()
            .any(|name| fits(&self.tool.to_lowercase(), &name.to_lowercase()))
    }

    /// What it names that `catalog` lacks.
    pub fn mistake(&self, catalog: &Catalog) -> Option<String> {
        let covered: Vec<_> = catalog.tools.iter().filter(|spec| self.covers(spec)).collect();
        if covered.is_empty() {
            return Some(format!("no tool or agent is named `{}`", self.tool));
        }
        let is_taken = |name: &&String| covered.iter().any(|spec| spec.parameters["properties"].get(name).is_some());
        let unknown = self.condition.as_ref()?.arguments.iter().find(|name| !is_taken(name))?;
        Some(format!("`{}` has no argument `{unknown}`", self.tool))
    }

    fn matches(&self, catalog: &Catalog, case: &Case) -> bool {
        let Some(condition) = &self.condition else { return true };
        let is_doubtful = self.mistake(catalog).is_some() || condition.reads_recent && case.recent.is_none();
        if is_doubtful { None } else { (condition.test)(case) }.unwrap_or(self.then != Then::Allow)
    }
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(head).and_then(|name| name.strip_suffix(tail));
    between.and_then(|name| middle.split('*').try_fold(name, |name, part| Some(name.split_once(part)?.1))).is_some()
}

pub fn judge(rules: &[Arc<Rule>], catalog: &Catalog, spec: &ToolSpec, case: &Case) -> Verdict {
    let mut matching: Vec<_> =
        rules.iter().filter(|rule| rule.covers(spec) && rule.matches(catalog, case)).cloned().collect();
    // A stricter rule that names nothing may be a misspelling of this very tool.
    let is_astray = |rule: &Arc<Rule>| rule.then != Then::Allow && !catalog.tools.iter().any(|spec| rule.covers(spec));
    if rules.iter().any(is_astray) {
        matching.retain(|rule| rule.then != Then::Allow);
    }
    matching.sort_by_key(|rule| Reverse((rule.then, rule.approver.is_some())));
    Verdict(matching)
}

impl Verdict {
    pub fn strictest(&self) -> Option<&Rule> {
        self.0.first().map(Arc::as_ref)
    }

    pub fn then(&self) -> Option<Then> {
        self.strictest().map(|rule| rule.then)
    }

    /// Every role that a matching rule names must approve, one after the other.
    pub fn next_approver(&self, granted: &[String]) -> Option<&Rule> {
        self.0.iter().map(Arc::as_ref).find(|rule| rule.approver.as_ref().is_some_and(|role| !granted.contains(role)))
    }

    /// How long the card waits for the user, if a rule says.
    pub fn card_lifetime(&self) -> Option<Duration> {
        self.0.iter().filter(|rule| rule.approver.is_none()).filter_map(|rule| rule.expires).min()
    }
}

/// In full, since its number changes when the file does.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.label(), self.tool)?;
        self.condition.iter().try_for_each(|condition| write!(f, " when {}", condition.text))
    }
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
impl Rule {
    /// It matches when `party`, with that of `recent` if it reads that, is in the range.
    pub fn on_party(tool: &str, range: std::ops::Range<i64>, then: Then, reads_recent: bool) -> Self {
        let test = move |case: &Case| {
            let earlier = case.recent.into_iter().flatten().filter(|_| reads_recent);
            Some(
                range.contains(&earlier.chain([case.arguments]).map(|one| one["party"].as_i64()).sum::<Option<i64>>()?),
            )
        };
        let condition =
            Condition { text: "…".into(), arguments: vec!["party".into()], reads_recent, test: Box::new(test) };
        Self { number: 1, tool: tool.into(), condition: Some(condition), then, approver: None, expires: None }
    }

    pub fn decided_by(self, role: &str) -> Self {
        Self { approver: Some(role.into()), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_characters() {
        for (pattern, name, is_fit) in [
            ("refund", "refund", true),
            ("refund", "refund_all", false),
            ("*", "x", true),
            ("refund*", "refund", true),
            ("*_booking", "cancel_booking", true),
            ("a*b*c", "a-c-b-c", true),
            ("a*b*c", "ac", false),
            ("ab*ba", "aba", false),
        ] {
            assert_eq!(fits(pattern, name), is_fit, "{pattern} {name}");
        }
    }
}
