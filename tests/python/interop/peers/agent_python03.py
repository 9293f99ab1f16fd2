"""Puppet agents on a2a-sdk 0.3.x, one for each card in the second argument."""

import json
import sys

from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, TaskState
from a2a.utils import new_agent_parts_message, new_task
from common import ask_test_once, serve, steps_for
from starlette.applications import Starlette
from starlette.routing import Mount


def old_part(part):
    if "filename" not in part:
        return Part.model_validate(part)
    content = {"uri": part["url"]} if "url" in part else {"bytes": part["raw"]}
    return Part.model_validate({"file": {"name": part["filename"], "mimeType": part["mediaType"], **content}})


class Puppet(AgentExecutor):
    def __init__(self, name):
        self.name = name

    async def execute(self, context, event_queue):
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        opened = context.current_task is not None
        heard = [part.model_dump(mode="json", exclude_none=True) for part in context.message.parts]
        async for step in steps_for(self.name, context, heard):
            parts = [old_part(part) for part in step["parts"]]
            if step["do"] == "crash":
                raise RuntimeError("the agent crashed")
            if step["do"] == "message":
                await event_queue.enqueue_event(new_agent_parts_message(parts, context.context_id))
                continue
            if not opened:
                await event_queue.enqueue_event(new_task(context.message))
                opened = True
            if step["do"] == "artifact":
                await updater.add_artifact(parts, "answer", append=step["append"])
            else:
                message = updater.new_agent_message(parts) if parts else None
                await updater.update_status(TaskState(step["do"]), message, final=step["do"] != "working")

    async def cancel(self, context, event_queue):
        await ask_test_once("cancel", {"task_id": context.task_id})
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def mount(url, name, fields):
    card = AgentCard.model_validate({**fields, "url": f"{url}/{name}/a2a"})
    handler = DefaultRequestHandler(Puppet(name), InMemoryTaskStore())
    return Mount(f"/{name}", routes=A2AStarletteApplication(card, handler).routes(rpc_url="/a2a"))


serve(lambda url: Starlette(routes=[mount(url, *card) for card in json.loads(sys.argv[2]).items()]))
