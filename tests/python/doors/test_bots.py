"""Running a bot: its start, its token, a failing store and replicas."""

import pytest

from harness import wait_until
from harness.launcher import PLAIN_AGENT
from safety.scenes import at_once, settled
from safety.test_store_failure import full_disk, oversize_writes_fail

from .guests import ChatGuest
from .house import LINES, PUBLIC, serve

__all__ = ["oversize_writes_fail"]


@pytest.mark.parametrize(
    ("name", "keys", "env", "reason"),
    [
        ("telegram", "", {"TELEGRAM_TOKEN": ""}, "TELEGRAM_TOKEN must be set"),
        ("telegram", "", {"TELEGRAM_TOKEN": "1:secret/../x"}, "the bot's token alone"),
        ("telegram", "polling = false", {}, "A2A_PUBLIC_URL"),
        ("zalo", "", {}, "A2A_PUBLIC_URL"),
        ("zalo", "polling = true", PUBLIC, "can lose messages"),
    ],
)
def test_a_bot_that_cannot_work_stops_the_start(launch, house, name, keys, env, reason):
    service = getattr(house, name)
    process = launch.prepare("serve", "agent.toml", env=house.model.env | service.env | env)
    (process.folder / "agent.toml").write_text(PLAIN_AGENT.format(name="desk") + service.toml(keys))
    ended = process.run(timeout=20)
    assert ended.returncode != 0 and reason in ended.stderr
    assert service.token not in ended.stderr and "1:secret" not in ended.stderr


def test_polling_takes_the_bot_from_a_webhook_only_when_told_to(launch, house, telegram):
    telegram.polled, telegram.webhook = True, {"url": "https://production.example.com", "secret": "s"}
    desk = serve(launch, house.model, house.tables, telegram)
    wait_until(lambda: "409" in desk.log, "the conflict to be logged")
    assert telegram.webhook
    desk.kill()

    serve(launch, house.model, house.tables, telegram, keys="polling = true")
    assert ChatGuest(telegram).say("Hello") == "You said: Hello"


@pytest.mark.parametrize("polled", [False, True], ids=["webhook", "polling"])
def test_an_update_is_not_acknowledged_until_it_is_stored(launch, house, telegram, oversize_writes_fail, polled):
    telegram.polled = polled
    desk = serve(launch, house.model, house.tables, telegram, env={} if polled else PUBLIC)
    guest = ChatGuest(telegram)
    guest.say("Hello")
    update = guest.update("Still there?")
    with full_disk(desk):
        if polled:
            polls = telegram.polls
            telegram.offer(update)
            wait_until(lambda: telegram.polls > polls, "another poll")
            assert telegram.pending == [update]
        else:
            assert telegram.post(update) == 503
    if not polled:
        telegram.deliver(update)
    wait_until(lambda: len(guest.user.turns()) == 2, "the update to be stored")
    assert len(settled(guest.user)) == 2


def test_the_token_reaches_no_log(launch, house, telegram):
    telegram.polled = True
    desk = serve(launch, house.model, house.tables, telegram, env={"LOG_LEVEL": "debug"})
    guest = ChatGuest(telegram)
    guest.say("A photo", photo=b"not a picture")
    telegram.stop()
    guest.user.say("Hello")
    wait_until(lambda: "was not delivered" in desk.log, "a failure to be logged")
    assert [line for line in (desk.log + desk.output).splitlines() if telegram.token.split(":")[1] in line] == []


def test_two_replicas_take_an_update_once_and_deliver_once(launch, house, telegram, postgres_url, table):
    env = PUBLIC | {"DATABASE_URL": postgres_url}
    replicas = [serve(launch, house.model, house.tables, telegram, env=env) for _ in range(2)]
    guest = ChatGuest(telegram)

    def to_both(update, words):
        assert at_once([lambda one=one: telegram.post(update, agent=one) for one in replicas]) == [200, 200]
        guest.hears(words)

    to_both(guest.update("menu"), LINES[-1])
    assert "\n\n".join(guest.texts).split("\n\n") == LINES
    parts = len(guest.messages)
    to_both(guest.update(f"book {table}"), "Please confirm.")
    to_both(guest.click(True), "Done")
    to_both(guest.update("Bye"), "You said: Bye")
    assert (len(guest.messages), house.bookings(table)) == (parts + 3, 1)
