"""A slow agent on the official A2A SDK, in a thread of the test."""

import asyncio
import socket
import threading

import httpx
import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import (
    BasePushNotificationSender,
    InMemoryPushNotificationConfigStore,
    InMemoryTaskStore,
    TaskUpdater,
)
from a2a.types import AgentCard, Part
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette

from harness import wait_until
from interop.support.peers import card

ANSWER = "A massage is 40 euros"


class Specialist(AgentExecutor):
    """Its tasks work until `finish` is set."""

    def __init__(self):
        self.finish = threading.Event()
        self.begun = []
        self.cancelled = []
        self.push_answers = []
        self._pushes = InMemoryPushNotificationConfigStore()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def toml(self):
        return f'[agents.spa]\nurl = "{self.url}"\n'

    def push_addresses(self):
        return [config.url for config in asyncio.run(self._pushes.get_info_for_dispatch(self.begun[-1]))]

    async def execute(self, context, event_queue):
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        self.begun.append(context.task_id)
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        await updater.start_work()
        while not self.finish.is_set():
            await asyncio.sleep(0.02)
        await updater.add_artifact([Part(text=ANSWER)])
        await updater.complete()

    async def cancel(self, context, event_queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    def __enter__(self):
        config = uvicorn.Config(self._app(), log_level="critical", timeout_graceful_shutdown=0)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],), daemon=True)
        self._thread.start()
        wait_until(lambda: self._server.started, "the specialist")
        return self

    def __exit__(self, *_):
        self.finish.set()
        self._server.should_exit = True
        self._thread.join()

    def _app(self):
        async def note(response):
            self.push_answers.append(response.status_code)

        fields = card("spa", streaming=False, pushNotifications=True)
        interface = {"url": f"{self.url}/a2a", "protocolBinding": fields.pop("binding"), "protocolVersion": "1.0"}
        own = ParseDict({**fields, "supportedInterfaces": [interface]}, AgentCard())
        http = httpx.AsyncClient(trust_env=False, verify=False, event_hooks={"response": [note]})
        sender = BasePushNotificationSender(http, self._pushes)
        handler = DefaultRequestHandler(
            self, InMemoryTaskStore(), own, push_config_store=self._pushes, push_sender=sender
        )
        return Starlette(routes=create_agent_card_routes(own) + create_jsonrpc_routes(handler, "/a2a"))
