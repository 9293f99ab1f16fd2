"""What the black-box tests share. The fixtures that start and stop these are in `conftest.py`."""

from .agent import RecordingAgent
from .launcher import Launcher
from .model import ModelRequest, Reply, ScriptedModel, call, consult, fail, say
from .postgres import Postgres
from .process import REPOSITORY, Concierge, binary
from .server import LoopbackServer, Request, free_port
from .user import SESSION_HEADER, USER_HEADER, User, sse_events
from .waiting import wait_until

__all__ = [
    "REPOSITORY",
    "SESSION_HEADER",
    "USER_HEADER",
    "Concierge",
    "Launcher",
    "LoopbackServer",
    "ModelRequest",
    "Postgres",
    "RecordingAgent",
    "Reply",
    "Request",
    "ScriptedModel",
    "User",
    "binary",
    "call",
    "consult",
    "fail",
    "free_port",
    "say",
    "sse_events",
    "wait_until",
]
