"""The client of a2a-sdk 0.3.x, driven from standard input."""

from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientJSONRPCError
from a2a.types import MessageSendParams, TaskIdParams, TaskQueryParams
from common import http, obey


def dump(result):
    # A stream yields the task as assembled so far, with the update that changed it.
    if isinstance(result, tuple):
        result = result[1] or result[0]
    return result.model_dump(mode="json", exclude_none=True)


async def perform(command):
    operation, params = command["operation"], command["params"]
    card = await A2ACardResolver(http, command["url"]).get_agent_card()
    client = ClientFactory(ClientConfig(httpx_client=http, streaming=operation != "send")).create(card)
    if operation == "get":
        yield dump(await client.get_task(TaskQueryParams(**params)))
    elif operation == "cancel":
        yield dump(await client.cancel_task(TaskIdParams(**params)))
    elif operation == "subscribe":
        async for event in client.resubscribe(TaskIdParams(**params)):
            yield dump(event)
    else:
        request = MessageSendParams(**params)
        async for event in client.send_message(request.message, configuration=request.configuration):
            yield dump(event)


obey(perform, lambda error: error.error.code if isinstance(error, A2AClientJSONRPCError) else None)
