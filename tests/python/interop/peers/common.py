"""What the Python peers share. They run as programs, each under the interpreter that has its SDK.

A served peer is a puppet: the SDK does all the talking, and the test, reached at the URL in the first
argument, says what to answer. A client peer reads one command a line and prints what the SDK parsed.
"""

import asyncio
import json
import socket
import sys

import httpx
import uvicorn

http = httpx.AsyncClient(timeout=None, trust_env=False)


async def ask_test(topic, question):
    async with http.stream("POST", f"{sys.argv[1]}/{topic}", json=question) as response:
        async for line in response.aiter_lines():
            yield json.loads(line)


async def ask_test_once(topic, question):
    return (await http.post(f"{sys.argv[1]}/{topic}", json=question)).json()


def steps_for(agent, context, parts):
    """Tells the test what a puppet heard, and yields what it is to do."""
    heard = {
        "agent": agent,
        "task_id": context.task_id,
        "context_id": context.context_id,
        "parts": parts,
        "headers": context.call_context.state["headers"],
    }
    return ask_test("execute", heard)


def serve(make_app):
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    app = make_app(url)
    print(url, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def obey(perform, error_code):
    async def loop():
        while line := await asyncio.to_thread(sys.stdin.readline):
            command = json.loads(line)
            http.headers = command["headers"]
            try:
                async for event in perform(command):
                    print(json.dumps({"event": event}), flush=True)
                print("{}", flush=True)
            except Exception as error:
                print(json.dumps({"error": {"code": error_code(error), "message": repr(error)}}), flush=True)

    asyncio.run(loop())
