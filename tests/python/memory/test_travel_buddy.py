"""What callers of the Travel Buddy sample rely on."""

import httpx

from harness import call

from .routes import add, facts, records


def test_the_card_names_the_two_skills(buddy):
    card = httpx.get(f"{buddy.url}/.well-known/agent-card.json", trust_env=False).json()
    assert card["name"] == "travel-buddy"
    assert card["capabilities"]["streaming"] is True
    assert {skill["id"]: skill["tags"] for skill in card["skills"]} == {
        "travel-planning": ["travel", "itinerary", "food", "vietnam"],
        "personalization": ["memory", "preference"],
    }


def test_the_model_gets_its_settings_and_tools(alice, model):
    reply = alice.say("Hello")
    assert (reply["agent"], reply["response"], reply["memories_used"]) == ("travel-buddy", "Noted.", [])
    [request] = model.requests
    assert (request.body["temperature"], request.body["max_tokens"]) == (0.4, 8000)
    arguments = {name: list(tool["parameters"]["properties"]) for name, tool in request.tools.items()}
    assert arguments == {"remember": ["fact"], "forget": ["fact"], "tavily_search": ["query"]}


def test_a_search_needs_no_approval_and_its_sources_reach_the_model(alice, model, web):
    model.queue(call("tavily_search", query="Da Nang weather"), lambda request: request.results[0])
    reply = alice.say("What is the weather in Da Nang?")
    assert web.queries == ["Da Nang weather"]
    assert reply["approvals"] == []
    assert "https://weather.example/da-nang" in reply["response"]
    assert "URL" in model.requests[0].system


def test_a_long_page_is_cut(alice, model, web):
    web.page = "sun " * 5000
    model.queue(call("tavily_search", query="weather"))
    alice.say("What is the weather?")
    [result] = model.requests[-1].results
    assert "truncated" in result
    assert 7000 < len(result) < 8100


def test_the_ninth_tool_call_is_refused_and_the_model_still_answers(alice, model, web):
    model.queue(*(call("tavily_search", query=f"page {number}") for number in range(9)), "Here is what I found.")
    assert alice.say("Search for everything")["response"] == "Here is what I found."
    assert len(web.queries) == 8
    assert web.page not in model.requests[-1].results[0]


def test_a_turn_ends_after_ten_model_calls(alice, model):
    model.script = lambda _: call("recall", query="anything")
    assert alice.say("Keep going")["response"]
    assert len(model.requests) == 10


def test_remember_writes_a_preference_and_reports_it_in_that_turn_only(alice, model):
    model.queue(call("remember", fact="Loves the beach.") + call("remember", fact="Loves the beach."))
    assert alice.say("I love the beach")["memories_used"] == ["Loves the beach."]
    [record] = records(alice)
    assert (record["memory"], record["strategy"]) == ("Loves the beach.", "user-preferences")
    alice.http.delete(f"/api/memory/{record['id']}")
    assert alice.say("Thanks")["memories_used"] == []


def test_remember_refuses_an_empty_or_overlong_fact(alice, model):
    model.queue(call("remember", fact=" ") + call("remember", fact="ă" * 501) + call("remember", fact="ê" * 500))
    alice.say("Remember these")
    assert [result.startswith("TOOL_ERROR:") for result in model.requests[-1].results] == [True, True, False]
    assert facts(alice) == ["ê" * 500]


def test_recall_searches_both_strategies_best_first(alice, model):
    add(alice, "Likes a quiet hotel.")
    add(alice, "Plays chess.")
    add(alice, "Booked a hotel in Hue for June.", strategy="trip-facts")
    model.queue(call("recall", query="hotel in Hue"))
    done = alice.stream("What do you know?")[-1]
    [result] = model.requests[-1].results
    assert result.index("Booked a hotel in Hue") < result.index("Likes a quiet hotel.")
    assert "chess" not in result
    assert {"Likes a quiet hotel.", "Booked a hotel in Hue for June."} <= set(done["memories_used"])
    assert len(done["memories_used"]) == len(set(done["memories_used"]))


def test_the_listing_routes_have_the_samples_shapes(buddy, alice):
    add(alice, "Loves the beach.")
    alice.say("First")
    alice.say("Second")
    buddy.user("alice", "a0").say("Elsewhere")
    listing = alice.get("/api/memory", actor="alice")
    assert listing["actor"] == "alice"
    assert [(group["strategy"], len(group["records"])) for group in listing["groups"]] == [
        ("user-preferences", 1),
        ("trip-facts", 0),
    ]
    assert all(group["strategy_id"] for group in listing["groups"])
    assert {"id", "memory", "createdAt"} <= listing["groups"][0]["records"][0].keys()
    events = alice.get("/api/history", actor="alice", session="s1", limit=3)["events"]
    assert [(event["role"], event["message"]) for event in events] == [
        ("assistant", "Noted."),
        ("user", "Second"),
        ("assistant", "Noted."),
    ]
    assert alice.get("/api/actors") == {"actors": [{"actorId": "alice", "sessions": ["a0", "s1"]}]}


def test_an_agent_without_memory_has_history_but_no_facts(launch, model):
    user = launch.agent(env=model.env).user()
    user.say("I am vegetarian")
    assert not model.requests[0].tools
    assert len(user.get("/api/history", session="s1")["events"]) == 2
    assert user.http.post("/api/memory", json={"memory": "Is vegetarian."}).status_code == 404
    assert (facts(user), model.extraction_requests) == ([], [])
