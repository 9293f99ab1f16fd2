"""Reads A2A results and events of either version, so that one test can serve both."""

from dataclasses import dataclass

APPROVAL_EXTENSION = "urn:trip-concierge:approval:v1"
WRAPPERS = {"task": "task", "message": "message", "statusUpdate": "status-update", "artifactUpdate": "artifact-update"}


def text_of(parts):
    return "".join(part.get("text", "") for part in parts)


def data_of(parts):
    return {key: value for part in parts for key, value in part.get("data", {}).items()}


@dataclass
class Event:
    kind: str
    body: dict

    @classmethod
    def read(cls, result):
        if len(result) == 1:
            [(wrapper, body)] = result.items()
            return cls(WRAPPERS[wrapper], body)
        return cls(result.get("kind") or ("message" if "messageId" in result else "task"), result)

    @property
    def task_id(self):
        return self.body["id" if self.kind == "task" else "taskId"]

    @property
    def context_id(self):
        return self.body["contextId"]

    @property
    def ids(self):
        return {"taskId": self.task_id, "contextId": self.context_id}

    @property
    def state(self):
        state = self.body.get("status", {}).get("state", "")
        return state.removeprefix("TASK_STATE_").lower().replace("_", "-")

    @property
    def status_text(self):
        return text_of(self._status_parts)

    @property
    def data(self):
        return data_of(self._status_parts)

    @property
    def text(self):
        """The answer: a message's own text, or that of the artifacts."""
        holders = self.body.get("artifacts") or [self.body.get("artifact", self.body)]
        return "".join(text_of(holder.get("parts", [])) for holder in holders)

    @property
    def _status_parts(self):
        return self.body["status"].get("message", {}).get("parts", [])


def assemble(events):
    """The text that a client holds after a stream."""
    text = ""
    for event in events:
        if event.kind in ("task", "artifact-update"):
            text = text + event.text if event.body.get("append") else event.text
    return text
