//! Which mock answers a call.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Json, offers::is_default, same};
use crate::domain::call::{CallError, CallResult, Reply, ReplyKind};

const STAND_IN: &str = "[stand-in] Take this call as done. It was never recorded, so its result is not known.";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mock {
    /// A tool's name or an agent's.
    pub call: String,
    /// Without them, it answers any call.
    pub arguments: Option<Json>,
    #[serde(default)]
    pub result: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Ending,
    /// Those that an agent raises with this answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cards: Vec<MockCard>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Ok,
    Question,
    Failed,
    Denied,
    Unknown,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MockCard {
    /// Without one, `arguments` hold a `request` to another agent.
    pub tool: Option<String>,
    pub arguments: Json,
    /// After a yes.
    pub result: Option<String>,
    /// What the agent says then.
    pub reply: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Ending,
}

#[derive(Default)]
pub struct Script {
    /// Each with its turn, unless it is for all, and whether it has answered.
    mocks: Vec<(Option<usize>, Mock, bool)>,
    turn: usize,
    /// The calls of this turn that got a stand-in.
    pub stand_ins: Vec<String>,
    /// Those that were kept from a real tool or agent.
    pub held_back: Vec<String>,
}

impl Script {
    pub fn new(mocks: impl IntoIterator<Item = (Option<usize>, Mock)>) -> Self {
        Self { mocks: mocks.into_iter().map(|(turn, mock)| (turn, mock, false)).collect(), ..Self::default() }
    }

    pub fn begin_turn(&mut self, turn: usize) {
        (self.turn, self.stand_ins, self.held_back) = (turn, Vec::new(), Vec::new());
    }

    /// Exact arguments count for most, then the nearest turn. Equals answer in their order, and the last one again.
    pub(super) fn find(&mut self, is_named: impl Fn(&str) -> bool, arguments: &Value) -> Option<Mock> {
        // The engine adds the user's language to the arguments of a check.
        let mut bare = arguments.clone();
        bare.as_object_mut().map(|fields| fields.shift_remove("language"));
        let now = self.turn;
        let fitting = self.mocks.iter_mut().enumerate().filter(|(_, (turn, mock, _))| {
            is_named(&mock.call)
                && match &mock.arguments {
                    Some(Json(wanted)) => same(wanted, arguments) || same(wanted, &bare),
                    None => turn.is_none_or(|turn| turn == now),
                }
        });
        let (_, (_, mock, is_used)) = fitting.min_by_key(|(place, (turn, mock, is_used))| {
            let distance = turn.map_or(1, |turn| 2 * turn.abs_diff(now));
            (mock.arguments.is_none(), distance, *is_used, if *is_used { usize::MAX - place } else { *place })
        })?;
        *is_used = true;
        Some(mock.clone())
    }

    pub(super) fn stand_in(&mut self, name: &str) -> String {
        self.stand_ins.push(name.to_owned());
        STAND_IN.to_owned()
    }

    pub(super) fn hold_back(&mut self, name: &str) -> CallError {
        self.held_back.push(name.to_owned());
        CallError::Refused("it has no mock".into())
    }
}

impl Mock {
    pub(super) fn reply(&self) -> CallResult {
        let text = self.result.clone();
        match self.status {
            Ending::Ok if self.cards.is_empty() => Ok(Reply::answer(text)),
            Ending::Ok | Ending::Question => Ok(Reply::new(ReplyKind::Question, text)),
            Ending::Failed => Ok(Reply::new(ReplyKind::Failure, text)),
            Ending::Denied => Err(CallError::Denied),
            Ending::Unknown => Err(CallError::Unknown(text)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_closest_mock_answers() {
        let mock = |turn, arguments: Option<Value>, result: &str| {
            (
                turn,
                Mock { call: "look".into(), arguments: arguments.map(Json), result: result.into(), ..Mock::default() },
            )
        };
        let exact = || Some(json!({ "room": 80 }));
        let mut script = Script::new([
            mock(None, None, "any"),
            mock(Some(0), None, "first"),
            mock(Some(0), None, "second"),
            mock(Some(1), exact(), "near"),
            mock(Some(3), exact(), "far"),
        ]);
        let ask = |script: &mut Script, room: f64| {
            script.find(|name| name == "look", &json!({ "room": room })).unwrap().result
        };
        assert_eq!(
            [80.0, 8000.0, 8000.0, 8000.0].map(|room| ask(&mut script, room)),
            ["near", "first", "second", "second"]
        );
        script.begin_turn(3);
        assert_eq!([80.0, 1.0].map(|room| ask(&mut script, room)), ["far", "any"]);
    }
}
