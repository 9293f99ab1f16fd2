"""The client of a2a-sdk 1.x, driven from standard input."""

from a2a.client import ClientConfig, ClientFactory
from a2a.types import CancelTaskRequest, GetTaskRequest, ListTasksRequest, SendMessageRequest, SubscribeToTaskRequest
from a2a.utils.errors import JSON_RPC_ERROR_CODE_MAP
from common import http, obey
from google.protobuf.json_format import MessageToDict, ParseDict


async def perform(command):
    operation, params = command["operation"], command["params"]
    config = ClientConfig(
        httpx_client=http, streaming=operation != "send", supported_protocol_bindings=[command["binding"]]
    )
    client = await ClientFactory(config).create_from_url(command["url"])
    method, request = {
        "send": (client.send_message, SendMessageRequest),
        "stream": (client.send_message, SendMessageRequest),
        "subscribe": (client.subscribe, SubscribeToTaskRequest),
        "get": (client.get_task, GetTaskRequest),
        "cancel": (client.cancel_task, CancelTaskRequest),
        "list": (client.list_tasks, ListTasksRequest),
    }[operation]
    result = method(ParseDict(params, request()))
    if hasattr(result, "__aiter__"):
        async for event in result:
            yield MessageToDict(event)
    else:
        yield MessageToDict(await result)


obey(perform, lambda error: JSON_RPC_ERROR_CODE_MAP.get(type(error)))
