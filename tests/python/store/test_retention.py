"""What the store lets go of by itself: old conversations and superseded snapshots."""

from contract.world import facts, remember, session_ids
from harness import say, wait_until
from harness.views import statuses
from operations.support.commands import DESK, OFFLINE, run
from safety.scenes import ask, detach, settled, wait_for_model

RETENTION = "[retention]\nconversation_days = 30\n"
MICROSECONDS_A_DAY = 86_400_000_000


def age(database, session, days):
    older = f"updated_at - {days * MICROSECONDS_A_DAY}"
    conversation = f"(SELECT id FROM conversations WHERE session = '{session}')"
    database.query(f"UPDATE conversations SET updated_at = {older} WHERE id = {conversation}")
    database.query(f"UPDATE turns SET updated_at = {older} WHERE conversation = {conversation}")


def test_old_conversations_go_unless_something_is_open_in_them(serve, database, model, gate):
    desk = serve(database.env | {"APPROVAL_TTL_SECONDS": "1"}, keys=f"[memory]\n{RETENTION}")
    users = {session: desk.user(session=session) for session in ("expired", "recent", "card", "busy", "old")}
    ask(users["expired"])
    wait_until(lambda: [turn["state"] for turn in users["expired"].turns()][1:] == ["completed"], "the card to expire")
    desk.restart({"APPROVAL_TTL_SECONDS": "900"}).wait_ready()
    users["recent"].say("Hello")
    approval = ask(users["card"])
    asked = len(model.requests)
    model.queue(say("Never finished.").stalled())
    for message in ("Running", "Queued"):
        detach(users["busy"], message)
    wait_for_model(model, asked + 1)
    users["old"].say("Hello")
    remember(users["old"], "I am vegetarian")
    desk.kill()
    for session in users:
        age(database, session, 29 if session == "recent" else 31)

    model.queue(say("At last.").stalled(gate))
    alice = desk.restart().wait_ready().user()

    wait_until(lambda: not {"expired", "old"} & set(session_ids(alice)), "the old conversations to go")
    assert set(session_ids(alice)) == {"recent", "card", "busy"}
    assert facts(alice) == ["I am vegetarian"]
    gate.set()
    assert [turn["state"] for turn in settled(users["busy"])] == ["completed", "completed"]
    assert statuses(users["card"].decide(approval)) == ["done"]


def test_without_the_setting_nothing_goes(serve, sqlite):
    desk = serve(sqlite.env)
    desk.user().say("Hello")
    desk.stop()
    age(sqlite, "s1", 10_000)

    desk.restart().wait_ready().user(session="s2").say("Hello")

    assert set(session_ids(desk.user())) == {"s1", "s2"}


def test_retention_is_refused_on_agentbase_memory(launch, platform, tmp_path):
    env = OFFLINE | platform.settings() | {"TMPDIR": str(tmp_path)}

    code, printed = run(launch, "serve", "desk.toml", env=env, files={"desk.toml": DESK + RETENTION})

    assert code != 0 and "DATABASE_URL" in printed, printed


def test_only_the_latest_snapshot_is_kept(serve, database, model):
    desk = serve(database.env | {"CONTEXT_TOKENS": "1000"})
    user = desk.user()
    model.script = lambda _: "Fine."
    model.summarise = lambda _: f"Summary number {len(model.summary_requests)}."
    messages = [f"Message {number}. " * 100 for number in range(12)]
    for message in messages:
        user.say(message)
    assert len(model.summary_requests) >= 3

    snapshots = """SELECT count(*) FROM entries WHERE events LIKE '%"snapshot"%'"""
    wait_until(lambda: database.query(snapshots) == ["1"], "the older snapshots to go", timeout=10)

    latest = f"Summary number {len(model.summary_requests)}."
    desk.restart({"CONTEXT_TOKENS": "16000"}).wait_ready()
    assert [turn["message"].strip() for turn in user.turns()] == [message.strip() for message in messages]
    user.say("Where were we?")
    assert latest in str(model.requests[-1].messages)
