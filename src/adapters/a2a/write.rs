//! Writes the model as 0.3 or as 1.0.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::model::{Artifact, Event, Message, Part, Status, Task, Version};
use crate::domain::notice::PushTarget;

/// Protobuf's JSON has no nulls.
pub fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

impl Version {
    pub fn event(self, event: &Event) -> Value {
        let (wrapper, body) = match event {
            Event::Message(message) => ("message", self.message(message)),
            Event::Task(task) => ("task", self.task(task)),
            Event::Status { of, status } => {
                let is_final = self.pick(Some(!status.state.is_running()), None);
                let update = json!({ "taskId": of.id, "contextId": of.context, "status": self.status(status), "final": is_final });
                ("statusUpdate", self.of_kind("status-update", update))
            }
            Event::Artifact { of, artifact, append, is_last } => {
                let artifact = self.artifact(artifact);
                let update = json!({ "taskId": of.id, "contextId": of.context, "artifact": artifact, "append": append, "lastChunk": is_last });
                ("artifactUpdate", self.of_kind("artifact-update", update))
            }
        };
        match self {
            Self::V0_3 => body,
            Self::V1 => json!({ wrapper: body }),
        }
    }

    pub fn push_target(self, target: &PushTarget) -> Value {
        let authentication = target.authorization.as_ref().map(|(scheme, credentials)| {
without_nulls(json!({ self.pick("schemes", "scheme"): self.pick(json!([scheme]), json!(scheme)), "credentials": credentials }))
});
        let mut config = without_nulls(
            json!({ "id": target.id, "url": target.url, "token": target.token, "authentication": authentication }),
        );
        if self == Self::V0_3 {
            config = json!({ "pushNotificationConfig": config });
        }
        config["taskId"] = target.task.clone().into();
        config
    }

    pub fn task(self, task: &Task) -> Value {
        let artifacts = list(&task.artifacts, |artifact| self.artifact(artifact));
        let history = list(&task.history, |message| self.message(message));
        let status = self.status(&task.status);
        self.of_kind("task", json!({ "id": task.of.id, "contextId": task.of.context, "status": status, "artifacts": artifacts, "history": history }))
    }

    pub fn message(self, message: &Message) -> Value {
        let role = if message.from_user { self.pick("user", "ROLE_USER") } else { self.pick("agent", "ROLE_AGENT") };
        let fields = json!({
            "messageId": message.id,
            "contextId": message.context,
            "taskId": message.task,
            "role": role,
            "parts": self.parts(&message.parts),
            "extensions": list(&message.extensions, |uri| uri.as_str().into()),
        });
        self.of_kind("message", fields)
    }

    fn status(self, status: &Status) -> Value {
        let message = status.message.as_ref().map(|message| self.message(message));
        let at = status.at.map(|at| format!("{at:.6}"));
        without_nulls(json!({ "state": status.state.name(self), "timestamp": at, "message": message }))
    }

    fn artifact(self, artifact: &Artifact) -> Value {
        json!({ "artifactId": artifact.id, "parts": self.parts(&artifact.parts) })
    }

    fn file(self, name: &str, media_type: Option<&String>, holder: &str, content: &str) -> Value {
        let file = without_nulls(
            json!({ self.pick("name", "filename"): name, self.pick("mimeType", "mediaType"): media_type, holder: content }),
        );
        if self == Self::V1 { file } else { self.of_kind("file", json!({ "file": file })) }
    }

    fn parts(self, parts: &[Part]) -> Value {
        let part = |part: &Part| match (part, self) {
            (Part::Adk { kind, data }, _) => {
                self.of_kind("data", json!({ "data": data, "metadata": { "adk_type": kind } }))
            }
            (Part::Text(text) | Part::Background(text), _) => self.of_kind("text", json!({ "text": text })),
            (Part::Data(data), _) => self.of_kind("data", json!({ "data": data })),
            (Part::File(file), _) => self.file(
                &file.name,
                Some(&file.media_type),
                self.pick("bytes", "raw"),
                &BASE64_STANDARD.encode(&file.bytes),
            ),
            (Part::Link(link), _) => {
                self.file(&link.name, link.media_type.as_ref(), self.pick("uri", "url"), &link.url)
            }
        };
        parts.iter().map(part).collect()
    }

    fn of_kind(self, kind: &str, mut object: Value) -> Value {
        if self == Self::V0_3 {
            object["kind"] = kind.into();
        }
        without_nulls(object)
    }
}

/// Null if empty.
fn list<T>(items: &[T], write: impl Fn(&T) -> Value) -> Value {
    if items.is_empty() { Value::Null } else { items.iter().map(write).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adapters::a2a::{
        model::{STATES, TaskRef},
        read,
    };

    #[test]
    fn what_either_writer_writes_is_read_back() {
        use crate::domain::file::{Link, RawFile};
        let link = Part::Link(Link { name: "menu".into(), media_type: None, url: "https://example.com/menu".into() });
        let file =
            Part::File(RawFile { name: "bill".into(), media_type: "image/png".into(), bytes: [255, 254].into() });
        let parts = vec![Part::Text("chào".into()), Part::Data(json!({ "guests": 2 })), link, file];
        let message = Message {
            id: "m".into(),
            from_user: true,
            parts: parts.clone(),
            task: Some("t".into()),
            ..Message::default()
        };
        let (of, artifact) = (TaskRef { id: "t".into(), context: "c".into() }, Artifact { id: "a".into(), parts });
        for (state, ..) in STATES {
            let status = Status { state, message: Some(message.clone()), at: Some(jiff::Timestamp::UNIX_EPOCH) };
            let task = Task {
                of: of.clone(),
                status: status.clone(),
                artifacts: vec![artifact.clone()],
                history: vec![message.clone()],
            };
            let chunk = Event::Artifact { of: of.clone(), artifact: artifact.clone(), append: true, is_last: false };
            for event in
                [Event::Message(message.clone()), Event::Task(task), Event::Status { of: of.clone(), status }, chunk]
            {
                for version in [Version::V0_3, Version::V1] {
                    assert_eq!(read::event(&version.event(&event)).as_ref(), Some(&event), "{version:?}");
                }
            }
        }
    }
}
