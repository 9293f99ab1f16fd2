"""Puppet agents on a2a-sdk 1.x, one for each card in the second argument."""

import json
import sys

from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, TaskState
from common import ask_test_once, serve, steps_for
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.applications import Starlette
from starlette.routing import Mount


class Puppet(AgentExecutor):
    def __init__(self, name):
        self.name = name

    async def execute(self, context, event_queue):
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        opened = context.current_task is not None
        heard = [MessageToDict(part) for part in context.message.parts]
        async for step in steps_for(self.name, context, heard):
            parts = [ParseDict(part, Part()) for part in step["parts"]]
            if step["do"] == "crash":
                raise RuntimeError("the agent crashed")
            if step["do"] == "message":
                message = updater.new_agent_message(parts)
                message.ClearField("task_id")
                await event_queue.enqueue_event(message)
                continue
            if not opened:
                await event_queue.enqueue_event(new_task_from_user_message(context.message))
                opened = True
            if step["do"] == "artifact":
                await updater.add_artifact(parts, "answer", append=step["append"])
            else:
                state = TaskState.Value("TASK_STATE_" + step["do"].upper().replace("-", "_"))
                await updater.update_status(state, updater.new_agent_message(parts) if parts else None)

    async def cancel(self, context, event_queue):
        await ask_test_once("cancel", {"task_id": context.task_id})
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def mount(url, name, fields):
    binding = fields.pop("binding")
    interface = {"url": f"{url}/{name}/a2a", "protocolBinding": binding, "protocolVersion": "1.0"}
    card = ParseDict({**fields, "supportedInterfaces": [interface]}, AgentCard())
    handler = DefaultRequestHandler(Puppet(name), InMemoryTaskStore(), card)
    if binding == "JSONRPC":
        routes = create_jsonrpc_routes(handler, "/a2a")
    else:
        routes = create_rest_routes(handler, path_prefix="/a2a")
    return Mount(f"/{name}", routes=create_agent_card_routes(card) + routes)


serve(lambda url: Starlette(routes=[mount(url, *card) for card in json.loads(sys.argv[2]).items()]))
