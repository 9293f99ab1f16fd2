"""An agent with every door open, and a second one that polls."""

import sqlite3
import time
from contextlib import closing

from harness import wait_until
from safety.scenes import obliging

from .guests import KEY, LEGACY, MODERN, ChatGuest, McpGuest, OpenAIGuest, RestGuest

PUBLIC = {"A2A_PUBLIC_URL": "https://desk.example.com"}
AGENT = 'language = "en"\nkeep_approvals = true\n'
RULES = """
[reminders]

[[rules]]
tool = "book"
when = "args.table.startsWith('Hall')"
then = "ask"
approver = "manager"
"""
LINES = [f"Line {number} 😀 of the menu." for number in range(400)]

DOORS = {
    "rest": lambda house: RestGuest(house.desk),
    "telegram-webhook": lambda house: ChatGuest(house.telegram),
    "telegram-polling": lambda house: ChatGuest(house.polled),
    "zalo": lambda house: ChatGuest(house.zalo),
    "openai-header": lambda house: OpenAIGuest(house.desk),
    "openai-header-streamed": lambda house: OpenAIGuest(house.desk, stream=True),
    "openai-history": lambda house: OpenAIGuest(house.desk, header=False),
    "openai-history-streamed": lambda house: OpenAIGuest(house.desk, stream=True, header=False),
    "mcp-modern": lambda house: McpGuest(house.desk, MODERN),
    "mcp-legacy": lambda house: McpGuest(house.desk, LEGACY),
}


def script(asked):
    """`obliging`, with answers of its own to a picture, a side question and `menu`."""
    if any(isinstance(message["content"], list) for message in asked.messages):
        return "I see a picture."
    if asked.user_text == "Is there parking?":
        return "There is parking."
    return "\n\n".join(LINES) if asked.user_text == "menu" else obliging(asked)


def pictures_seen(model):
    parts = [message["content"] for message in model.requests[-1].messages if isinstance(message["content"], list)]
    return [part["image_url"]["url"] for each in parts for part in each if part["type"] == "image_url"]


def serve(launch, model, tables, *services, env=None, keys=""):
    """The only way that these tests start a bot, so that it always talks to a stand-in."""
    settings = model.env | {"AGENT_API_KEY": KEY, "LEASE_SECONDS": "2"} | (env or {})
    for service in services:
        settings |= service.env
    toml = AGENT + tables.toml() + RULES + "".join(service.toml(keys) for service in services)
    desk = launch.agent(toml, env=settings).wait_ready()
    for service in services:
        service.agent = desk
    return desk


def next_tries(desk):
    """In how many seconds each reply in the outbox is due."""
    [path] = desk.folder.rglob("*.db")
    with closing(sqlite3.connect(path)) as store:
        return [at / 1e6 - time.time() for (at,) in store.execute("SELECT wake_at FROM timers WHERE id LIKE 'chat/%'")]


def wait_for_outbox(desk):
    """A crash during a send repeats the message after a long wait. A reply that was given up is never due."""
    wait_until(lambda: all(seconds > 86_400 for seconds in next_tries(desk)), "the outbox to empty")


class House:
    def __init__(self, launch, model, tables, telegram, zalo, polled, env):
        self.model, self.tables, self.telegram, self.zalo, self.polled = model, tables, telegram, zalo, polled
        polled.polled = True
        self.desk = serve(launch, model, tables, telegram, zalo, env=PUBLIC | env)
        self.laptop = serve(launch, model, tables, polled)

    def guest(self, door):
        return DOORS[door](self)

    def bookings(self, table):
        return self.tables.booked.count(table)

    def crash(self):
        for desk in (self.desk, self.laptop):
            wait_for_outbox(desk)
            desk.restart().wait_ready()
