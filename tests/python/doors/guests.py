"""One person at each door.

`say` and `decide` give the text that the person then reads. `decide` also leaves `repeat`, which delivers it again.
"""

import ssl
import uuid
from contextlib import asynccontextmanager

import anyio
import httpx2
import openai
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from harness import USER_HEADER, wait_until

from .services import IDS

KEY = "a-key-for-the-tests"
MODERN, LEGACY = "2026-07-28", "legacy"
CHAT_HEADER = "X-OpenWebUI-Chat-Id"
# Loopback needs no certificates, and loading them for each client is slow.
PLAIN = {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "trust_env": False, "timeout": 30}


def unique(kind):
    return f"{kind}{next(IDS)}"


class RestGuest:
    def __init__(self, desk):
        self.user = desk.user(unique("user"))

    def say(self, text):
        return self.user.say(text)["response"]

    def decide(self, approve):
        key = {"Idempotency-Key": uuid.uuid4().hex}

        def repeat():
            reply = self.user.http.post("/invocations", json={"message": "yes" if approve else "no"}, headers=key)
            return reply.json()["response"] if reply.is_success else str(reply.json()["details"]["receipts"])

        self.repeat = repeat
        return repeat()


class ChatGuest:
    """Presses a button where there is one, and else types."""

    def __init__(self, service, chat=None):
        self.service = service
        self.id = next(IDS)
        self.chat = chat or self.id
        self.messages = service.sent[str(self.chat)]
        self.user = service.agent.user(f"{service.name}~{self.id}", f"{service.name}~{self.chat}")

    @property
    def texts(self):
        return [message["text"] for message in self.messages]

    def update(self, text=None, **more):
        return self.service.message(self.id, self.chat, text, **more)

    def hears(self, words):
        return wait_until(lambda: next((text for text in self.texts if words in text), None), f"{words!r} in the chat")

    def send(self, update):
        before = len(self.messages)
        self.service.deliver(update)
        return wait_until(lambda: self.texts[before:], "a reply")[0]

    def say(self, text=None, **more):
        return self.send(self.update(text, **more))

    def click(self, approve, card=None):
        card = card or [message for message in self.messages if "reply_markup" in message][-1]
        [[yes, no]] = card["reply_markup"]["inline_keyboard"]
        return self.service.click(self.id, card, yes if approve else no)

    def decide(self, approve):
        has_buttons = self.service.name == "telegram"
        update = self.click(approve) if has_buttons else self.update("yes" if approve else "no")

        def repeat():
            self.service.deliver(update)
            return wait_until(lambda: self.texts[before:], "a reply")[0]

        before, self.repeat = len(self.messages), repeat
        return repeat()


def openai_client(desk, key=KEY, headers=None):
    http = httpx2.Client(limits=httpx2.Limits(max_keepalive_connections=0), **PLAIN)
    return openai.OpenAI(
        base_url=f"{desk.url}/v1", api_key=key, default_headers=headers, max_retries=0, http_client=http
    )


class OpenAIGuest:
    """Sends the whole history each time, as chat programs do."""

    def __init__(self, desk, stream=False, header=True, name=None):
        self.name, self.chat, self.stream = name or unique("user"), unique("chat"), stream
        self.client = openai_client(desk, headers={CHAT_HEADER: self.chat} if header else None)
        self.history = []

    def complete(self, history, content, **more):
        messages = [*history, {"role": "user", "content": content}]
        answer = self.client.chat.completions.create(
            model="desk", messages=messages, user=self.name, stream=self.stream, **more
        )
        if self.stream:
            return "".join(chunk.choices[0].delta.content or "" for chunk in answer)
        return answer.choices[0].message.content

    def say(self, text):
        answer = self.complete(self.history, text)
        self.history = [*self.history, {"role": "user", "content": text}, {"role": "assistant", "content": answer}]
        return answer

    def decide(self, approve):
        history, word = self.history, "yes" if approve else "no"
        self.repeat = lambda: self.complete(history, word)
        return self.say(word)


def accept(approve=True):
    return types.ElicitResult(action="accept", content={"approve": approve})


class McpGuest:
    """A host that connects for each call. Its user puts a question aside until `decide`."""

    def __init__(self, desk, mode=MODERN, headers=None):
        self.desk, self.mode, self.name = desk, mode, unique("user")
        self.headers = headers or {"Authorization": f"Bearer {KEY}", USER_HEADER: self.name}
        self.conversation = {}
        self.questions = []

    @asynccontextmanager
    async def connected(self, answer):
        async def elicit(_, question):
            self.questions.append(question.message)
            return answer(question.message)

        async with httpx2.AsyncClient(headers=self.headers, **PLAIN) as http:
            transport = streamable_http_client(f"{self.desk.url}/mcp", http_client=http)
            options = {"mode": self.mode, "elicitation_callback": answer and elicit, "read_timeout_seconds": 30}
            async with Client(transport, **options) as client:
                yield client

    def run(self, step, answer=None):
        """Without `answer`, the host offers no elicitation."""

        async def connect_and_run():
            async with self.connected(answer) as client:
                return await step(client)

        return anyio.run(connect_and_run)

    def ask(self, message, answer=None, **more):
        result = self.run(
            lambda client: client.call_tool("ask", {"message": message} | self.conversation | more), answer
        )
        if result.structured_content:
            self.conversation = {"conversation": result.structured_content["conversation"]}
        return result

    def say(self, text):
        return self.ask(text, lambda _: types.ElicitResult(action="cancel")).content[0].text

    def decide(self, approve):
        seen = self.questions[-1]

        def answer(question):
            return accept(approve) if question == seen else types.ElicitResult(action="cancel")

        self.repeat = lambda: self.ask("Ask me again", answer).content[0].text
        return self.repeat()
