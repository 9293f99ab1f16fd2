//! Push notifications: the addresses that callers set for our tasks, and the hints that other agents send us.

use actix_web::{HttpResponse, web};
use serde_json::{Value, json};

use super::error::{A2aError, Outcome};
use crate::{
    adapters::{
        a2a::{
            model::{Event, Method, Version, code},
            read::{self, field, items, text},
        },
        http::{
            problem::Problem,
            reading,
            site::{Shared, Site},
        },
    },
    app::Tasks,
    domain::notice::PushTarget,
};

const LONGEST_ID: usize = 256;
const LONGEST_VALUE: usize = 4_096;

fn check_is_on(site: &Site) -> Outcome<()> {
    let off = || A2aError::new(code::NO_PUSH, "Push notifications are not supported.");
    (!site.push_hosts.is_empty()).then_some(()).ok_or_else(off)
}

/// Without its task. With no id, it takes the task's, so that a second one replaces it.
pub fn target(site: &Site, config: &Value, version: Version) -> Outcome<PushTarget> {
    check_is_on(site)?;
    let printable = |value: Option<&str>, longest: usize| match value {
        Some(text) if text.len() > longest || !text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) => {
            Err(A2aError::invalid(format!(
                "A push's id, token and credentials must be ASCII, of {LONGEST_ID} and {LONGEST_VALUE} characters at most."
            )))
        }
        fitting => Ok(fitting.map(str::to_owned)),
    };
    let url = text(config, "url").filter(|url| url.len() <= LONGEST_VALUE && site.push_hosts.admit(url).is_some());
    let authentication = field(config, "authentication");
    let scheme = text(authentication, "scheme").or(items(authentication, "schemes").find_map(Value::as_str));
    let credentials = printable(text(authentication, "credentials"), LONGEST_VALUE)?;
    Ok(PushTarget {
        task: String::new(),
        id: printable(text(config, "id"), LONGEST_ID)?.unwrap_or_default(),
        url: url
            .ok_or_else(|| A2aError::invalid("url must be at a host that this agent's operator allows pushes to."))?
            .into(),
        token: printable(text(config, "token"), LONGEST_VALUE)?,
        authorization: printable(scheme, LONGEST_ID)?.map(|scheme| (scheme, credentials)),
        is_0_3: version == Version::V0_3,
    })
}

/// The one that came with a message. With push off it is passed over.
pub fn in_message(site: &Site, params: &Value, version: Version) -> Outcome<Option<PushTarget>> {
    let settings = field(params, "configuration");
    let config = ["taskPushNotificationConfig", "pushNotificationConfig"].map(|name| field(settings, name));
    let config = config.into_iter().find(|config| config.is_object()).filter(|_| !site.push_hosts.is_empty());
    config.map(|config| target(site, config, version)).transpose()
}

pub async fn add(tasks: &Tasks, task: &str, target: PushTarget) -> Outcome<PushTarget> {
    let id = if target.id.is_empty() { task.to_owned() } else { target.id };
    let target = PushTarget { task: task.to_owned(), id, ..target };
    tasks.add_push(target.clone()).await?;
    Ok(target)
}

pub async fn serve(site: &Site, tasks: &Tasks, method: Method, params: &Value, version: Version) -> Outcome<Value> {
    check_is_on(site)?;
    let task = text(params, "taskId").or(text(params, "id").filter(|_| version == Version::V0_3));
    let task = task.ok_or_else(|| A2aError::invalid("taskId must name a task."))?;
    let id = text(params, version.pick("pushNotificationConfigId", "id"));
    Ok(match method {
        Method::SetPush => {
            let target = target(site, version.pick(field(params, "pushNotificationConfig"), params), version)?;
            version.push_target(&add(tasks, task, target).await?)
        }
        Method::GetPush => {
            let found = tasks.pushes(task).await?.into_iter().find(|target| id.is_none_or(|id| id == target.id));
            version
                .push_target(&found.ok_or_else(|| A2aError::new(code::TASK_NOT_FOUND, "The task has no such push."))?)
        }
        Method::ListPushes => {
            let all = Value::from_iter(tasks.pushes(task).await?.iter().map(|target| version.push_target(target)));
            version.pick(all.clone(), json!({ "configs": all }))
        }
        _ => {
            tasks.remove_push(task, id.ok_or_else(|| A2aError::invalid("Name the push to delete."))?).await?;
            version.pick(Value::Null, json!({}))
        }
    })
}

/// Public: the token is the secret. What it says is never believed; it only has the task fetched now.
pub async fn receive(site: Shared, token: web::Path<String>, body: web::Payload) -> Result<HttpResponse, Problem> {
    let said = reading::bytes(&site, body).await.ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let is_still_running = match said.as_ref().and_then(read::event) {
        Some(Event::Task(task)) => task.status.state.is_running(),
        Some(Event::Status { status, .. }) => status.state.is_running(),
        Some(Event::Artifact { .. }) => true,
        Some(Event::Message(_)) | None => false,
    };
    // An old token is acknowledged too, or its sender would keep trying.
    if !is_still_running {
        site.engine.take_push(&token).await?;
    }
    Ok(HttpResponse::NoContent().finish())
}
