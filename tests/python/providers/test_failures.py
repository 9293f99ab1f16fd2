"""A provider that is busy, down or unwilling."""

import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

from operations.support.commands import DESK, run

from .fakes import ANSWER, body, each, error, gemini_error, when


def greennode_limit(seconds):
    message = f"model rpm limit exceeded (10/10), resets in {seconds}s"
    return error(message, 429, {"Retry-After": str(seconds)}, type="request_denied", code="request_denied")


def until_a_date(request):
    error("Too many requests", 429, {"Retry-After": formatdate(time.time() + 2, usegmt=True)})(request)


def announced_wait(events):
    frame = next((frame for frame in events if "model_busy_seconds" in frame), None)
    assert frame, "the user was not told of a wait"
    assert (frame["type"], frame["text"]) == ("token", "")
    return frame["model_busy_seconds"]


RETRY_INFO = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1s"}]
WAITS = {
    "date": until_a_date,
    "azure": error("Rate limit is exceeded.", 429, {"retry-after-ms": "1000"}),
    "greennode overloaded": error("at capacity", 529, {"Retry-After": "1"}, code="pool_exhausted"),
    "groq": error("Rate limit reached for model. Please try again in 1.05s.", 429, code="rate_limit_exceeded"),
    "gemini": gemini_error("You exceeded your current quota", 429, details=RETRY_INFO),
}


@each("refusal", WAITS)
def test_no_request_comes_before_the_time_that_was_named(serve, provider, refusal):
    provider.limit(1, refusal)
    assert serve().user().say("hi")["response"] == ANSWER
    assert len(provider.refused) == 1


def test_one_pause_holds_every_caller(serve, provider):
    provider.limit(2, greennode_limit(2))
    desk = serve()
    with desk.user("alice").streaming(message="hi") as events:
        assert 1 <= announced_wait(events) <= 3
        assert desk.user("bob").say("hi")["response"] == ANSWER
        assert list(events)[-1]["response"] == ANSWER
    assert len(provider.refused) == 1


def test_most_of_a_minute_is_waited_for(serve, provider):
    provider.limit(41, greennode_limit(41))
    with serve().user().streaming(message="hi") as events:
        assert 30 <= announced_wait(events) <= 45


def test_requests_per_minute_hold_a_turn_back_before_the_provider_does(serve, provider):
    desk = serve(LLM_REQUESTS_PER_MINUTE="1")
    desk.user("alice").say("hi")
    with desk.user("bob").streaming(message="hi") as events:
        assert announced_wait(events) > 1
    assert len(provider.accepted) == 1


def test_eval_waits_for_a_busy_model(launch, provider):
    provider.rules.append(when(lambda _: len(provider.refused) < 3, greennode_limit(1)))
    files = {
        "desk.toml": DESK,
        "hello.toml": f'name = "Hello"\n[[turns]]\nmessage = "hi"\nreply_contains = ["{ANSWER}"]\n',
    }
    code, said = run(launch, "eval", "hello.toml", "--agent", "desk.toml", env=provider.env, files=files)
    assert code == 0, said


CAUSES = {
    "greennode for an hour": (greennode_limit(3600), "model_busy"),
    "greennode bad key": (error("unknown api key", 401, code="request_denied"), "model_refused_key"),
    "greennode not enabled": (error("model not allowed for this key", 403, code="request_denied"), "model_refused_key"),
    "greennode down": (body(502, {"message": "An invalid response was received from the upstream"}), "model_failed"),
    "silence": (lambda _: time.sleep(3), "model_silent"),
}


@each("refusal, cause", CAUSES)
def test_a_failure_has_a_cause_and_shows_in_ready(serve, provider, refusal, cause):
    provider.rules.append(lambda _: refusal)
    desk = serve(LLM_TIMEOUT_SECONDS="1")
    with ThreadPoolExecutor() as pool:
        streamed = pool.submit(desk.user("bob").stream, "hi")
        reply = desk.user().http.post("/invocations", json={"message": "hi"})
    assert reply.is_server_error
    assert reply.json().get("cause") == cause
    assert (streamed.result()[-1]["type"], streamed.result()[-1].get("cause")) == ("error", cause)
    if cause != "model_busy":
        assert desk.user().get("/ready")["checks"]["llm"]["ok"] is False
        provider.rules.clear()
        desk.user().say("hi")
        assert desk.user().get("/ready")["checks"]["llm"]["ok"] is True


NO_CREDIT = {
    "openai": error("You exceeded your current quota", 429, type="insufficient_quota", code="insufficient_quota"),
    "z.ai": error("Insufficient balance or no resource package. Please recharge.", 429, code="1113"),
}


@each("refusal", NO_CREDIT)
def test_an_empty_quota_is_not_waited_for(serve, provider, refusal):
    provider.rules.append(lambda _: refusal)
    assert serve().user().stream("hi")[-1].get("cause") in ("model_refused_key", "model_failed")
    assert len(provider.refused) == 1
