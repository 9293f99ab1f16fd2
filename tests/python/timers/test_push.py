"""Pushes to a caller that uses the official A2A SDK."""

import asyncio
import uuid

import httpx
import pytest
from a2a import types
from a2a.client import ClientConfig, ClientFactory
from a2a.utils import errors
from google.protobuf.json_format import Parse, ParseDict

from harness import USER_HEADER, wait_until

from .receiver import Receiver
from .steps import order

METHODS = {
    "send": ("send_message", types.SendMessageRequest),
    "add": ("create_task_push_notification_config", types.TaskPushNotificationConfig),
    "get": ("get_task_push_notification_config", types.GetTaskPushNotificationConfigRequest),
    "list": ("list_task_push_notification_configs", types.ListTaskPushNotificationConfigsRequest),
    "delete": ("delete_task_push_notification_config", types.DeleteTaskPushNotificationConfigRequest),
}


class Caller:
    def __init__(self, desk, binding="JSONRPC", user="alice"):
        self.url, self.binding, self.user = desk.url, binding, user

    def __call__(self, operation, **params):
        return asyncio.run(self._perform(*METHODS[operation], params))

    def send(self, text, push=None):
        message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}
        settings = {"returnImmediately": True} | ({"taskPushNotificationConfig": push} if push else {})
        return self("send", message=message, configuration=settings).task.id

    async def _perform(self, method, request, params):
        async with httpx.AsyncClient(headers={USER_HEADER: self.user}, trust_env=False, verify=False) as http:
            config = ClientConfig(httpx_client=http, streaming=False, supported_protocol_bindings=[self.binding])
            client = await ClientFactory(config).create_from_url(self.url)
            result = getattr(client, method)(ParseDict(params, request()))
            return [event async for event in result][-1] if method == "send_message" else await result


def allowing(receiver):
    return {"PUSH_ALLOWED_HOSTS": f"127.0.0.1:{receiver.port}"}


def pushed(delivery):
    task = Parse(delivery.body, types.StreamResponse()).task
    return task.id, types.TaskState.Name(task.status.state).removeprefix("TASK_STATE_")


def offers_push(desk):
    return desk.user().get("/.well-known/agent-card.json")["capabilities"]["pushNotifications"]


def test_a_caller_hears_of_a_card_and_of_its_expiry(serve, store, tables, receiver):
    desk = serve(tables.toml(), store | allowing(receiver) | {"APPROVAL_TTL_SECONDS": "2"})
    push = {"url": f"{receiver.url}/news", "token": "t1", "authentication": {"scheme": "Bearer", "credentials": "c1"}}
    task = Caller(desk).send(order("book", table="T1"), push)
    first = receiver.wait("/news")[0]
    assert pushed(first) == (task, "INPUT_REQUIRED") and offers_push(desk)
    assert (first.headers["x-a2a-notification-token"], first.headers["authorization"]) == ("t1", "Bearer c1")
    [last] = wait_until(lambda: [one for one in receiver.at("/news") if pushed(one)[1] != "INPUT_REQUIRED"])
    assert pushed(last) == (task, "COMPLETED") and b"expired" in last.body.lower()


@pytest.mark.parametrize(("binding", "store"), [("JSONRPC", "sqlite"), ("HTTP+JSON", "postgres")], indirect=["store"])
def test_addresses_are_added_read_and_deleted_by_their_user_alone(binding, store, serve, receiver):
    desk = serve(env=store | allowing(receiver))
    caller, url = Caller(desk, binding), f"{receiver.url}/news"
    task = caller.send("Hello")
    added = caller("add", taskId=task, id="p1", url=url, token="t1")
    assert pushed(receiver.wait("/news")[0]) == (task, "COMPLETED")
    assert (added.url, added.token) == (url, "t1")
    assert [caller("get", taskId=task, id="p1")] == list(caller("list", taskId=task).configs) == [added]
    for operation, params in [("add", {"url": url}), ("get", {"id": "p1"}), ("list", {}), ("delete", {"id": "p1"})]:
        with pytest.raises(errors.TaskNotFoundError):
            Caller(desk, binding, "bob")(operation, taskId=task, **params)
    caller("delete", taskId=task, id="p1")
    assert not caller("list", taskId=task).configs


def test_an_address_off_the_list_is_refused_before_a_turn_begins(serve, receiver):
    desk = serve(env=allowing(receiver))
    caller, port = Caller(desk), receiver.port
    with Receiver() as unlisted:
        for url in (unlisted.url, f"http://localhost:{port}", f"http://me@127.0.0.1:{port}", f"ftp://127.0.0.1:{port}"):
            with pytest.raises(errors.InvalidParamsError, match="allows pushes"):
                caller.send("Hello", {"url": url})
        assert desk.user().get("/api/sessions")["sessions"] == []
        task = caller.send("Hello")
        with pytest.raises(errors.InvalidParamsError, match="allows pushes"):
            caller("add", taskId=task, url=unlisted.url)
        assert unlisted.deliveries == receiver.deliveries == []


def test_with_no_hosts_push_is_off(serve, receiver):
    desk = serve()
    task = Caller(desk).send("Hello", {"url": receiver.url})
    with pytest.raises(errors.PushNotificationNotSupportedError):
        Caller(desk)("add", taskId=task, url=receiver.url)
    assert not offers_push(desk) and receiver.deliveries == []
