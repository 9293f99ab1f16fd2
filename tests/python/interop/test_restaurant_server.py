"""The bundled restaurant server's rules, through the official MCP client."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest

from interop.support.tool_client import KEY, connect

VIETNAM = timezone(timedelta(hours=7))
SEATS = [2, 2, 4, 4, 4, 4, 6, 6, 8, 8, 10, 12]
_days_ahead = itertools.count(2)


def day_from_now(days):
    return (datetime.now(VIETNAM) + timedelta(days)).strftime("%Y-%m-%d")


@pytest.fixture(scope="module")
def restaurant(launch_for_module):
    with connect(launch_for_module("mcp", "restaurant", env={"MCP_API_KEYS": KEY}).url) as client:
        yield client


@pytest.fixture
def wish():
    """Arguments for a booking, on a day and for a guest that no other test uses."""
    day = day_from_now(next(_days_ahead))
    return {"guest_id": f"guest-{day}", "customer": "Guest", "date": day, "time": "19:00", "party_size": 2}


def book(restaurant, wish, **changes):
    return restaurant.call("create_booking", **wish | changes)


def free_tables(restaurant, wish, time="19:00", party_size=1):
    return restaurant.call("check_availability", date=wish["date"], time=time, party_size=party_size)["available"]


def test_only_creating_changing_and_cancelling_are_writes(restaurant):
    hints = {name: tool.annotations.read_only_hint for name, tool in restaurant.tools().items()}

    reads = ["restaurant_info", "get_menu", "check_availability", "list_bookings", "get_loyalty"]
    previews = ["preview_booking", "preview_change", "preview_cancellation"]
    writes = ["create_booking", "change_booking", "cancel_booking"]
    assert hints == dict.fromkeys(reads + previews, True) | dict.fromkeys(writes, False)


def test_information_and_menu(restaurant):
    info = restaurant.call("restaurant_info")
    menu = restaurant.call("get_menu")["menu"]
    drinks = restaurant.call("get_menu", category="nuoc")

    assert (info["name"], info["seating_minutes"], info["max_party_size"]) == ("Quán Ngon 123", 120, 12)
    assert info["opening_hours"] == {"open": "10:00", "close": "22:00", "last_seating": "21:00"}
    assert {"address", "phone", "timezone"} <= info.keys()
    assert menu.keys() == {"khai-vi", "mon-chinh", "nuoc", "trang-mieng"}
    assert (drinks["category"], drinks["items"]) == ("nuoc", menu["nuoc"])
    assert all(item.keys() >= {"id", "name", "price", "note"} for items in menu.values() for item in items)
    assert restaurant.refusal("get_menu", category="pizza")


def test_a_booking_has_the_samples_shape(restaurant, wish):
    made = book(restaurant, wish, notes="Gần cửa sổ")

    booking = made.pop("booking")
    assert made.items() >= {"created": True, "loyalty_points_earned": 10, "loyalty_points_total": 10}.items()
    assert re.fullmatch("bk-[0-9a-f]{8}", booking.pop("id")) and booking.pop("created_at")
    del wish["guest_id"]
    assert booking == wish | {"table": "T1", "status": "CONFIRMED", "notes": "Gần cửa sổ"}


def test_the_smallest_free_table_wins_and_tables_are_never_joined(restaurant, wish):
    assert free_tables(restaurant, wish) == [{"table": f"T{n}", "seats": seats} for n, seats in enumerate(SEATS, 1)]

    parties = enumerate([2, 1, 2, 5, 9, 9])
    tables = [book(restaurant, wish, guest_id=f"g{n}", party_size=size)["booking"]["table"] for n, size in parties]

    assert tables == ["T1", "T2", "T3", "T7", "T11", "T12"]
    assert free_tables(restaurant, wish, party_size=9) == []
    assert restaurant.refusal("create_booking", **wish | {"party_size": 9})


def test_starts_under_two_hours_apart_clash(restaurant, wish):
    book(restaurant, wish, party_size=12)

    free = {time: bool(free_tables(restaurant, wish, time, 12)) for time in ("17:00", "17:01", "20:59", "21:00")}

    assert free == {"17:00": True, "17:01": False, "20:59": False, "21:00": True}


def test_a_chosen_table_must_exist_fit_and_be_free(restaurant, wish):
    assert book(restaurant, wish, table="T5")["booking"]["table"] == "T5"

    for table in ("T5", "T1", "T13"):
        assert restaurant.refusal("create_booking", **wish | {"guest_id": "other", "party_size": 3, "table": table})


@pytest.mark.parametrize(
    "change",
    [
        {"time": "09:59"},
        {"time": "21:01"},
        {"time": "7pm"},
        {"date": day_from_now(-1)},
        {"date": "2999-02-30"},
        {"party_size": 0},
        {"party_size": 13},
        {"customer": " "},
        {"customer": "ế" * 81},
        {"notes": "ế" * 501},
        {"guest_id": "g" * 129},
    ],
    ids=lambda change: str(change)[:24],
)
def test_a_booking_outside_the_rules_is_refused(restaurant, wish, change):
    assert restaurant.refusal("create_booking", **wish | change)
    assert len(free_tables(restaurant, wish)) == len(SEATS)


def test_the_limits_themselves_are_allowed(restaurant, wish):
    assert book(restaurant, wish, time="10:00", customer="ế" * 80, notes="ế" * 500, guest_id="g" * 128)["created"]
    assert book(restaurant, wish, time="21:00", party_size=12)["created"]


def test_a_repeat_returns_the_booking_and_one_with_other_details_is_refused(restaurant, wish):
    first, again = book(restaurant, wish), book(restaurant, wish)

    assert (again["created"], again["booking"]) == (False, first["booking"])
    assert first["booking"]["id"] in restaurant.refusal("create_booking", **wish | {"party_size": 6})
    assert restaurant.call("get_loyalty", guest_id=wish["guest_id"])["points"] == 10


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_change_moves_the_booking_or_leaves_it_as_it_was(request, launch, wish, store):
    env = {"DATABASE_URL": request.getfixturevalue("postgres_url")} if store == "postgres" else {}
    with connect(launch("mcp", "restaurant", env={"MCP_API_KEYS": KEY} | env).url) as restaurant:
        guest, later = {"guest_id": wish["guest_id"]}, day_from_now(next(_days_ahead))
        first = book(restaurant, wish, party_size=12, notes="No nuts.")["booking"]
        book(restaurant, wish, guest_id="other", date=later, party_size=12)
        own = guest | {"booking_id": first["id"]}

        assert "16:30, 17:00, 21:00" in restaurant.refusal("change_booking", **own, date=later)
        assert restaurant.refusal("change_booking", **own | {"guest_id": "other"}, time="12:00")
        assert restaurant.call("list_bookings", **guest)["bookings"] == [first]

        moved = restaurant.call("change_booking", **own, date=later, time="21:00")["booking"]
        assert moved == first | {"date": later, "time": "21:00"}
        assert restaurant.call("list_bookings", **guest)["bookings"] == [moved]
        assert free_tables(restaurant, wish, party_size=12)


def test_a_preview_says_it_in_words_and_changes_nothing(restaurant, wish):
    day = datetime.fromisoformat(wish["date"])
    summary = restaurant.call("preview_booking", **wish)["summary"]

    assert summary == f"Book a table for 2 at Quán Ngon 123 on {day:%A} {day.day} {day:%B}, 19:00"
    assert "Giờ còn trống" in restaurant.refusal("preview_booking", **wish | {"time": "23:00", "language": "vi"})
    assert len(free_tables(restaurant, wish)) == len(SEATS)


def test_cancelling_frees_the_table_and_takes_the_points_back_once(restaurant, wish):
    guest = {"guest_id": wish["guest_id"]}
    booking_id = book(restaurant, wish, party_size=12)["booking"]["id"]

    first, again = (restaurant.call("cancel_booking", **guest, booking_id=booking_id) for _ in range(2))

    assert (first["booking"]["status"], first["loyalty_points_reversed"]) == ("CANCELLED", 10)
    assert (again["loyalty_points_reversed"], again["loyalty_points_total"]) == (0, 0)
    assert [entry["points"] for entry in restaurant.call("get_loyalty", **guest)["history"]] == [-10, 10]
    assert restaurant.call("list_bookings", **guest)["count"] == 0
    assert book(restaurant, wish, party_size=12)["created"]


def test_another_guests_booking_looks_like_an_unknown_id(restaurant, wish):
    booking_id = book(restaurant, wish)["booking"]["id"]

    foreign, unknown = (
        restaurant.refusal("cancel_booking", guest_id="stranger", booking_id=asked).replace(asked, "")
        for asked in (booking_id, "bk-00000000")
    )

    assert foreign == unknown
    assert restaurant.call("list_bookings", guest_id="stranger")["bookings"] == []


def test_listings_stop_at_twenty(restaurant, wish):
    days = [day_from_now(next(_days_ahead)) for _ in range(21)]
    for day in reversed(days):
        book(restaurant, wish, date=day)

    listed = restaurant.call("list_bookings", guest_id=wish["guest_id"])
    loyalty = restaurant.call("get_loyalty", guest_id=wish["guest_id"])

    assert ([booking["date"] for booking in listed["bookings"]], listed["truncated"]) == (days[:20], True)
    assert (loyalty["points"], len(loyalty["history"])) == (210, 20)


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_guests_racing_through_two_servers_cannot_share_the_last_table(request, launch, tmp_path, wish, store):
    database = request.getfixturevalue("postgres_url") if store == "postgres" else f"sqlite://{tmp_path}/shared.db"
    first, second = (launch("mcp", "restaurant", env={"MCP_API_KEYS": KEY, "DATABASE_URL": database}) for _ in range(2))

    with connect(first.url) as one, connect(second.url) as other, ThreadPoolExecutor(12) as pool:

        def race(number):
            # Different start times that all overlap, so that no unique index can decide the race.
            rival = {"guest_id": f"rival-{number}", "time": f"19:{number:02}", "party_size": 12}
            return (one, other)[number % 2].attempt("create_booking", **wish | rival)

        results = list(pool.map(race, range(12)))

    assert [result.structured_content["booking"]["table"] for result in results if not result.is_error] == ["T12"]
