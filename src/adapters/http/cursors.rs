//! Where a page of a list ends. Each is the time and the id of its last item, in a form that clients send back.

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use serde_json::json;

use crate::domain::ids::SessionId;

/// Written as the microsecond, a dot and the id.
#[derive(Debug, PartialEq)]
pub struct SessionCursor(pub (Timestamp, String));

/// Written as the microsecond, an underscore and the id.
#[derive(Debug, PartialEq)]
pub struct TurnCursor(pub (Timestamp, String));

/// A2A's `pageToken`, written as JSON in base64.
#[derive(Debug, PartialEq)]
pub struct TaskCursor(pub (Timestamp, String));

fn time_and_id(text: &str, separator: char) -> Option<(Timestamp, String)> {
    let (at, id) = text.split_once(separator)?;
    Some((Timestamp::from_microsecond(at.parse().ok()?).ok()?, id.to_owned()))
}

impl FromStr for SessionCursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        time_and_id(text, '.').filter(|(_, id)| id.parse::<SessionId>().is_ok()).map(Self).ok_or(())
    }
}

impl fmt::Display for SessionCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (at, id) = &self.0;
        write!(f, "{}.{id}", at.as_microsecond())
    }
}

impl FromStr for TurnCursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        time_and_id(text, '_').map(Self).ok_or(())
    }
}

impl fmt::Display for TurnCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (at, id) = &self.0;
        write!(f, "{}_{id}", at.as_microsecond())
    }
}

impl FromStr for TaskCursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).map_err(drop)?;
        serde_json::from_slice(&bytes).map(Self).map_err(drop)
    }
}

impl fmt::Display for TaskCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(json!(self.0).to_string()))
    }
}
