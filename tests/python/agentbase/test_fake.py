"""The official SDK must understand the fake, and the fake must refuse what the service refuses."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from greennode_agentbase.exceptions import GreenNodeRequestError
from greennode_agentbase.memory.models import (
    EventCreateRequest,
    EventPayload,
    MemoryRecordInsertDirectlyRequest,
    MemoryRecordSearchRequest,
)

from agentbase.fake.faults import EVENT_LISTING
from agentbase.fake.memory import FACTS, MEMORY_ID, PREFERENCES, namespace
from agentbase.fake.platform import MAX_LISTINGS, Platform
from agentbase.python_sample import sdk_client
from harness import wait_until

SESSION = {"id": MEMORY_ID, "actorId": "alice", "sessionId": "s1"}
SPACE = {"id": MEMORY_ID, "namespace": namespace(PREFERENCES, "alice")}


@pytest.fixture
def fake():
    with Platform() as platform:
        yield platform


def event(message, timestamp=None):
    payload = EventPayload(type="conversational", role="user", message=message)
    return EventCreateRequest(payload=payload, event_timestamp=timestamp)


def status_of(operation, **arguments):
    with pytest.raises(GreenNodeRequestError) as refused:
        operation(**arguments)
    return refused.value.status_code


def test_the_sdk_pages_filters_and_deletes_events(fake):
    sdk = sdk_client(fake)
    for day in (2, 1, 3):
        sdk.create_event(**SESSION, request=event(f"day {day}", f"2030-01-0{day}T00:00:00Z"))

    def listed(**query):
        return [found.payload.message for found in sdk.list_events(**SESSION, **query).list_data]

    assert [listed(page=page, size=2) for page in (1, 2, 3)] == [["day 3", "day 2"], ["day 1"], []]
    assert listed(fromTimestamp="2030-01-01T00:00:00Z", toTimestamp="2030-01-02T00:00:00Z") == ["day 2", "day 1"]
    sdk.delete_event(**SESSION, eventId=sdk.list_events(**SESSION).list_data[0].id)
    assert listed() == ["day 2", "day 1"]
    assert [actor.actor_id for actor in sdk.list_actors(id=MEMORY_ID).list_data] == ["alice"]
    assert [found.session_id for found in sdk.list_sessions(id=MEMORY_ID, actorId="alice").list_data] == ["s1"]
    assert len(fake.iam.issued) == 1


def test_the_sdk_inserts_searches_and_deletes_records(fake):
    sdk = sdk_client(fake)
    facts = MemoryRecordInsertDirectlyRequest(memory_records=["Likes mountains", "Likes the beach"])
    sdk.insert_memory_records_directly(**SPACE, request=facts)

    search = MemoryRecordSearchRequest(query="beach", limit=5, score_threshold=0.3)
    [found] = sdk.search_memory_records(**SPACE, request=search)
    sdk.delete_memory_record(id=MEMORY_ID, memoryRecordId=found["id"])

    assert [record["memory"] for record in sdk.list_memory_records(**SPACE)] == ["Likes mountains"]
    assert [strategy["id"] for strategy in sdk.list_long_term_memory_strategies(id=MEMORY_ID)] == [PREFERENCES, FACTS]


def test_what_breaks_a_documented_limit_is_refused(fake):
    sdk = sdk_client(fake)
    too_many = MemoryRecordInsertDirectlyRequest(memory_records=["fact"] * 101)
    for operation, arguments in [
        (sdk.list_events, SESSION | {"actorId": "a=b"}),
        (sdk.list_events, SESSION | {"actorId": "a" * 101}),
        (sdk.list_events, SESSION | {"sessionId": "a~b"}),
        (sdk.list_events, SESSION | {"size": 101}),
        (sdk.list_events, SESSION | {"page": 0}),
        (sdk.create_event, SESSION | {"request": event("x" * 100_001)}),
        (sdk.list_memory_records, SPACE | {"limit": 201}),
        (sdk.list_memory_records, SPACE | {"namespace": "/a+b"}),
        (sdk.insert_memory_records_directly, SPACE | {"request": too_many}),
        (sdk.search_memory_records, SPACE | {"request": MemoryRecordSearchRequest(query="q", limit=4)}),
        (sdk.search_memory_records, SPACE | {"request": MemoryRecordSearchRequest(query="q" * 1001)}),
    ]:
        assert status_of(operation, **arguments) == 400, arguments


def test_wrong_credentials_and_revoked_tokens_are_refused(fake):
    assert status_of(sdk_client(fake, secret="wrong").list_events, **SESSION) == 401
    sdk = sdk_client(fake)
    sdk.list_events(**SESSION)
    fake.iam.revoke_all()
    assert status_of(sdk.list_events, **SESSION) == 401


def test_the_eleventh_simultaneous_listing_is_throttled(fake):
    sdk = sdk_client(fake)
    sdk.list_events(**SESSION)
    stall = fake.inject(EVENT_LISTING, times=MAX_LISTINGS)
    with ThreadPoolExecutor(MAX_LISTINGS) as pool:
        waiting = [pool.submit(sdk.list_events, **SESSION) for _ in range(MAX_LISTINGS)]
        wait_until(lambda: stall.hits == MAX_LISTINGS, "the listings to stall")
        try:
            assert status_of(sdk.list_events, **SESSION) == 429
        finally:
            stall.end()
    assert [listing.result().list_data for listing in waiting] == [[]] * MAX_LISTINGS
