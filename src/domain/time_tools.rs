//! The engine's own tools for later. They are gated, ruled and recorded as any server's are.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    call::OWN_SERVER,
    catalog::{Target, ToolSpec},
    profile::Profile,
};

pub const SET_REMINDER: &str = "set_reminder";
pub const SCHEDULE_ACTION: &str = "schedule_action";
pub const LIST_SCHEDULED: &str = "list_scheduled";
pub const CANCEL_SCHEDULED: &str = "cancel_scheduled";

pub fn offered(profile: &Profile) -> Vec<ToolSpec> {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let at = text("The date and time on the user's clock, as 2027-01-31T09:00.");
    let in_minutes = json!({ "type": "integer", "description": "In place of `at`: minutes from now." });
    let mut tools = Vec::new();
    if profile.reminders.is_some() {
        let reminder = json!({
            "message": text("What to remind the user of."),
            "at": at,
            "in_minutes": in_minutes,
            "cron": text("In place of `at`, only if it repeats: minute hour day month weekday."),
            "timezone": text("An IANA name, only if the user gives one."),
        });
        tools.push(own(
            SET_REMINDER,
            "Reminds the user of something later, once or regularly.",
            reminder,
            &["message"],
        ));
        let action = json!({
            "tool": text("The name of the tool to call then."),
            "arguments": { "type": "object", "description": "All the arguments of that tool." },
            "at": at,
            "in_minutes": in_minutes,
        });
        let description = "Calls another tool at a later time. Only for a user who wants the call itself to wait.";
        let spec = own(SCHEDULE_ACTION, description, action, &["tool", "arguments"]);
        tools.push(ToolSpec { target: Target::Later, ..spec });
    }
    if profile.reminders.is_some() || profile.background.is_some() {
        let what = "reminders, actions that wait for their time, and work that is still running";
        tools.push(own(LIST_SCHEDULED, &format!("Lists the user's {what}."), json!({}), &[]));
        let which = json!({ "id": text("Its id, or a few of its words.") });
        tools.push(own(CANCEL_SCHEDULED, &format!("Cancels one of the user's {what}."), which, &["id"]));
    }
    tools
}

fn own(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    let read_only = name == LIST_SCHEDULED;
    let target = Target::Tool {
        server: OWN_SERVER.into(),
        tool: name.into(),
        gated: !read_only,
        read_only,
        hidden: None,
        // The turn checks them, against the clock and the user's other reminders.
        check: Arc::new(|_| Ok(())),
    };
    ToolSpec::new(
        name,
        description,
        json!({ "type": "object", "properties": properties, "required": required }),
        target,
    )
}
