"""The samples' settings start the binary, and the headline request runs on the platform."""

import re

import pytest

from agentbase.fake.faults import RECORDS, TOOL_CALL
from agentbase.fake.iam import CLIENT_ID, CLIENT_SECRET
from agentbase.fake.memory import FACTS, MEMORY_ID, PREFERENCES
from agentbase.scripts import obey, use
from harness import RecordingAgent, User, call

HEADLINE = (
    "Plan 2 days in Da Nang next weekend for 2 people, book a table at Quán Ngon 123 on Saturday at 19:00, "
    "and tell me how tourism stocks did this week."
)
KEY = "a-key-for-callers"

# Every variable that each sample documents, in the forms that a hand-edited file has.
SHARED_ENV = f"""# The model
LLM_API_KEY=lap-test
LLM_BASE_URL={{model}}/v1
LLM_MODEL="z-ai/glm-5.3-flash"

AGENTBASE_MEMORY_ID={MEMORY_ID}   # from the portal
export GREENNODE_CLIENT_ID={CLIENT_ID}
GREENNODE_CLIENT_SECRET='{CLIENT_SECRET}'
GREENNODE_AGENT_IDENTITY=test-identity
AGENT_API_KEY={{key}}
DEBUG_OPS=0
A2A_PUBLIC_URL=
LANGFUSE_PUBLIC_KEY=
LANGFUSE_SECRET_KEY=
LANGFUSE_HOST=
"""
TRAVEL_BUDDY_ENV = f"""{SHARED_ENV}
MEMORY_STRATEGY_PREF_ID={PREFERENCES}
MEMORY_STRATEGY_FACTS_ID={FACTS}
MCP_TAVILY_URL={{gateway}}/tavily
"""
TRIP_CONCIERGE_ENV = f"""{SHARED_ENV}
MCP_STOCK_URL={{gateway}}/stock
A2A_AGENTS=TRAVEL_BUDDY, ZALO_RESTAURANT
A2A_AGENT_TRAVEL_BUDDY_URL={{buddy}}
A2A_AGENT_TRAVEL_BUDDY_API_KEY={KEY}
A2A_AGENT_ZALO_RESTAURANT_URL={{restaurant}}
A2A_AGENT_ZALO_RESTAURANT_API_KEY=
A2A_IAM_AUTH=0
A2A_TIMEOUT_SECONDS=92.5
A2A_STREAMING=0
"""


@pytest.fixture
def from_env_file(launch, settings, platform, model):
    def prepare(agent, template, key=KEY, env=None, **urls):
        loopback = platform.overrides() | {name: settings[name] for name in ("LLM_BASE_URL", "TMPDIR")}
        process = launch.prepare("serve", agent, env=loopback | (env or {}))
        text = template.format(model=model.url, gateway=f"{platform.url}/gateway", key=key, **urls)
        (process.folder / ".env").write_text(text)
        return process

    return prepare


def ready_user(process):
    alice = User(process.start().url, headers={"X-API-Key": KEY})
    process.env["AGENT_API_KEY"] = KEY  # Set after the start: only `wait_ready` reads it.
    process.wait_ready()
    return alice


def test_travel_buddy_starts_from_its_env_file(from_env_file, platform, model):
    alice = ready_user(from_env_file("travel-buddy", TRAVEL_BUDDY_ENV))

    assert alice.say(use("remember", fact="Loves the beach"))["memories_used"] == ["Loves the beach"]
    assert "https://weather.example" in alice.say(use("tavily_search", query="Da Nang"))["response"]

    assert platform.memory.facts(PREFERENCES, "alice") == ["Loves the beach"]
    assert model.requests[0].authorization == "Bearer lap-test"
    info, checks = alice.get("/api/info"), alice.get("/ready")["checks"]
    assert (info["memory_id"], info["gateway"], info["llm_model"]) == (MEMORY_ID, platform.url, "z-ai/glm-5.3-flash")
    assert checks["memory"]["ok"]
    assert checks["gateway"]["tools"] == 1


def orchestrate(request):
    if request.user_text != HEADLINE or request.results:
        return obey(request)
    return (
        call("travel-buddy", request=use("tavily_search", query="Da Nang weather"), changes_something=False)
        + call("zalo-restaurant-bot", request="Book for 2 on Saturday at 19:00", changes_something=True)
        + call("stock_quote", symbol="SUN")
    )


def test_trip_concierge_answers_the_headline_request_from_its_env_file(from_env_file, platform, model):
    model.script = orchestrate
    platform.make_turbulent()
    for status in (401, 429):
        platform.inject(TOOL_CALL + ".*stock_quote", status)
    buddy = from_env_file("travel-buddy", TRAVEL_BUDDY_ENV)
    ready_user(buddy)
    with RecordingAgent("zalo-restaurant-bot", lambda _: "Booked as bk-00c0ffee") as restaurant:
        urls = {"buddy": buddy.url, "restaurant": restaurant.url}
        alice = ready_user(from_env_file("trip-concierge", TRIP_CONCIERGE_ENV, env={"SINGLE_REPLICA": "1"}, **urls))

        reply = alice.say(HEADLINE)
        assert "Sunny all week" in reply["response"]
        assert "SUN closed at 41.5" in reply["response"]
        assert [approval["target"] for approval in reply["approvals"]] == ["zalo-restaurant-bot"]
        assert not restaurant.received

        assert "bk-00c0ffee" in alice.say("Yes, book it.")["response"]

    assert [sent.message["contextId"] for sent in restaurant.received] == ["s1:zalo-restaurant-bot"]
    assert platform.memory.said("alice", "s1:travel-buddy")


def test_trip_concierge_starts_from_its_env_file_with_no_long_term_memory(from_env_file, platform, agent, model):
    process = from_env_file("trip-concierge", TRIP_CONCIERGE_ENV, buddy=agent.url, restaurant=agent.url).start()

    assert User(process.url, headers={"X-API-Key": KEY}).say("Hello")["response"] == "Heard: Hello"
    assert "remember" not in model.requests[0].tools
    assert not platform.seen(RECORDS)


def test_a_keyless_public_listener_is_the_one_exception(from_env_file):
    refused = from_env_file("travel-buddy", TRAVEL_BUDDY_ENV, key="", env={"HOST": "0.0.0.0"}).run(timeout=20)

    assert refused.returncode != 0
    assert "ALLOW_ANONYMOUS=1" in refused.stderr


def test_the_bundled_system_books_the_headline_request_on_the_platform(launch, settings, platform):
    platform.make_turbulent()
    env = settings | {"LLM_MODEL": "offline", "SINGLE_REPLICA": "1"}
    system = launch("up", env=env).wait_ready()
    reply = system.user().say(HEADLINE)
    assert {delegation["agent"] for delegation in reply["delegations"]} == {"travel-buddy", "restaurant"}
    assert len(reply["approvals"]) == 1
    system.kill()

    alice = launch("up", env=env).wait_ready().user()
    booked = alice.say("Yes, book it.")

    assert [receipt["status"] for receipt in booked["receipts"]] == ["done"]
    assert re.search(r"bk-[0-9a-f]{8}", booked["response"])
    assert [session["id"] for session in alice.get("/api/sessions")["sessions"]] == ["s1"]
