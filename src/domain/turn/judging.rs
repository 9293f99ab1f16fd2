//! Putting a call before the rules, with what they need to see.

use std::{mem::discriminant, ops::ControlFlow};

use super::{Effect, Turn};
use crate::domain::{
    approval::Action,
    call::Job,
    rules::{self, Case, Identity, Verdict},
};

/// The user's recent actions, for the call whose ledger line is named.
pub(super) enum Recent {
    Unasked,
    Awaited(String),
    Read(String, Option<Vec<Action>>),
}

impl Recent {
    pub(super) fn is_awaited(&self) -> bool {
        matches!(self, Self::Awaited(_))
    }

    pub(super) fn answer(&mut self, actions: Option<Vec<Action>>) {
        if let Self::Awaited(line) = self {
            *self = Self::Read(std::mem::take(line), actions);
        }
    }
}

impl Turn {
    /// Breaks while the ledger is being read.
    pub(super) fn judge(&mut self, line: &str, job: &Job, identity: &Identity) -> ControlFlow<(), Verdict> {
        let (profile, catalog) = (self.setting.profile.clone(), self.setting.catalog.clone());
        // The agent that raised a card has its own rules.
        let is_ruled = !profile.rules.is_empty() && !matches!(job, Job::Decide { .. });
        let Some(spec) = is_ruled.then(|| catalog.spec_of(job)).flatten() else {
            return ControlFlow::Continue(Verdict::default());
        };
        let reads_recent = profile.rules.iter().any(|rule| rule.reads_recent() && rule.covers(spec));
        let action = job.action();
        let recent = if reads_recent { self.read_recent(line, job)? } else { None }.map(|actions| {
            let alike = actions.iter().filter(|earlier| discriminant(*earlier) == discriminant(&action));
            alike.map(Action::arguments).collect::<Vec<_>>()
        });
        let (arguments, user) = (&action.arguments(), &self.setting.user);
        let case = Case { arguments, user, identity, now: self.now, recent: recent.as_deref() };
        ControlFlow::Continue(rules::judge(&profile.rules, &catalog, spec, &case))
    }

    fn read_recent(&mut self, line: &str, job: &Job) -> ControlFlow<(), Option<Vec<Action>>> {
        match std::mem::replace(&mut self.recent, Recent::Unasked) {
            Recent::Read(read_for, actions) if read_for == line => ControlFlow::Continue(actions),
            _ => {
                self.recent = Recent::Awaited(line.to_owned());
                self.effects.push(Effect::CountRecent { line: line.to_owned(), job: job.clone() });
                ControlFlow::Break(())
            }
        }
    }

    /// The last call to its target may have gone through unseen.
    pub(super) fn is_uncertain(&self, job: &Job) -> bool {
        let key = job.target_key();
        let mut approved = self.open().calls.iter().filter(|call| call.approval.is_some() && call.has_reply());
        self.state.uncertain_targets.contains(&key)
            || self.setting.uncertain_targets.contains(&key)
                && !approved.any(|call| call.job.as_ref().is_some_and(|job| job.target_key() == key))
    }
}
