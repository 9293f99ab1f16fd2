import pytest


def only(*providers):
    """Narrows the `llm` fixture."""
    return pytest.mark.parametrize("llm", providers, indirect=True)


def shown(events):
    return "".join(event["text"] for event in events if event["type"] == "token")


def stream_past(gate, user, message="hi"):
    """A turn's events. The gate is opened by the first token."""
    events = []
    with user.streaming(message=message) as coming:
        for event in coming:
            events.append(event)
            if event["type"] == "token":
                gate.set()
    return events
