"""A model that does as the message says, so that a test reads as a conversation."""

import json

from harness import call


def use(tool, **arguments):
    """The message that makes `obey` call a tool."""
    return f"Use {tool} {json.dumps(arguments, ensure_ascii=False)}"


def obey(request):
    if request.results:
        return "Result: " + " ".join(request.results)
    if request.user_text.startswith("Use "):
        _, tool, arguments = request.user_text.split(" ", 2)
        return call(tool, **json.loads(arguments))
    return f"Heard: {request.user_text}"


def transcript(user, **params):
    events = user.get("/api/history", session=user.session, **params)["events"]
    return [(event["role"], event["message"]) for event in events]


def exchange(*messages):
    """The transcript that `obey` leaves after these messages."""
    return [line for text in messages for line in (("user", text), ("assistant", f"Heard: {text}"))]


def asked(request):
    return request.user_texts


def shown(request):
    """All that the model was given, as one string."""
    return json.dumps(request.messages, ensure_ascii=False)
