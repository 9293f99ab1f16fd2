"""What a server offers and says, as the model and the user get it."""

import itertools
import json

import pytest

from harness import call, wait_until
from tool_servers.support.servers import MOODY, reply_to, section, text, tool

SECRET = "sk-hotel-4f9a/1c+77"


def test_progress_shows_in_the_steps_and_a_link_can_be_followed(open_desk, everything, model):
    desk = open_desk(section(everything.url))

    model.queue(call("trigger-long-running-operation", duration=0.6, steps=3))
    frames = desk.user.stream("Go on.", detach=True)
    assert {"33%", "67%"} & {frame["text"] for frame in frames if frame["type"] == "tool_progress"}

    link = "demo://resource/dynamic/text/2"
    assert link in desk.use("get-resource-links", count=2)
    assert desk.use("hotel__read_resource", uri=link).startswith("Resource 2")


@pytest.mark.parametrize("generation", ["older", "newer"])
def test_data_resources_and_new_tools_reach_the_model(open_desk, hotel, generation):
    desk = open_desk(section(hotel[generation]))
    assert desk.use("find_rooms") == 'Found 2 rooms.\n{"rooms":[101,102]}'

    assert "hotel://handbook" in desk.use("hotel__read_resource")
    assert "Pets" not in desk.use("hotel__read_resource", uri="hotel://handbook")
    assert "Pets under 8 kg stay free." in desk.use("read_result", query="pet policy")

    wing = f"{generation}_spa"
    desk.use("open_wing", name=wing)
    wait_until(lambda: wing in desk.offered_tools(), "the new tool", timeout=5)
    assert desk.use(wing) == f"Welcome to the {wing}."


def test_a_resource_that_the_tool_itself_names_is_read_with_no_card(open_desk, hotel):
    desk = open_desk(section(hotel["newer"]))
    assert "hotel://handbook" in desk.offered_tools()["hotel__read_resource"]["description"]
    # After any result, an address that the model made up needs a yes.
    desk.use("find_rooms")

    assert desk.use("hotel__read_resource", uri="hotel://handbook").startswith("Towels")


def thousand_tools():
    verbs = "list get create update delete archive export import approve audit".split()  # noqa: SIM905
    areas = "hotel flight train ferry museum garden cinema clinic school bakery".split()  # noqa: SIM905
    things = "invoice guest ticket review refund shift supplier voucher contract photo".split()  # noqa: SIM905
    fields = {
        "id": {"type": "string", "description": "The record's id."},
        "limit": {"type": "integer", "minimum": 1, "maximum": 100},
        "state": {"type": "string", "enum": ["open", "closed", "draft"]},
    }
    about = "Use this to {} one {} {} in the back office. Gives the record as JSON."
    return [tool("_".join(words), about.format(*words), **fields) for words in itertools.product(verbs, areas, things)]


def test_a_thousand_tools_are_searched_and_never_all_sent(open_desk, fake, model):
    fake.tools = thousand_tools()
    desk = open_desk(section(fake.url))

    desk.user.say("Please export the ferry voucher from the back office.")
    assert "export_ferry_voucher" in model.requests[-1].tools and "audit_bakery_photo" not in model.requests[-1].tools

    assert "audit_bakery_photo" in desk.use("search_tools", query="audit a bakery's photos")
    assert "audit_bakery_photo" in model.requests[-1].tools
    assert desk.use("audit_bakery_photo", id="7") == "ran audit_bakery_photo"

    # Tokenizers take about four characters of such JSON at a time.
    assert max(len(json.dumps(asked.body["tools"], separators=(",", ":"))) for asked in model.requests) < 3.5 * 8000


def test_the_551st_tool_can_be_allowed(open_desk, fake):
    fake.tools = thousand_tools()
    name = fake.tools[550]["name"]

    assert list(open_desk(section(fake.url, f'allow = ["{name}"]')).offered_tools()) == [name]


def test_tools_named_in_any_script_can_all_be_called(open_desk):
    desk = open_desk(section(MOODY))
    offered = desk.offered_tools()

    for name in ["天気", "予約", "朝食", "đặt_bàn", "погода"]:
        known_as = [known_as for known_as, offer in offered.items() if name in offer["description"]]
        assert [desk.use(one) for one in known_as] == [f"ran {name}"]


@pytest.mark.parametrize("framing", ["stdio", "application/json", "text/event-stream"])
def test_broken_unicode_costs_only_its_characters(open_desk, fake, framing):
    def mangle(request):
        body = json.dumps(reply_to(request, text("Phở 😀 \ud83d BAD_BYTE end"))).encode().replace(b"BAD_BYTE", b"\xff")
        request.send(body if "json" in framing else b"data: %b\r\n\r\n" % body, 200, {"Content-Type": framing})

    fake.tools = [tool("mangle", "Cut short \ud83d")]
    fake.on_call("mangle", mangle)

    assert open_desk(section(MOODY if framing == "stdio" else fake.url)).use("mangle") == "Phở 😀 \ufffd \ufffd end"


def everything_kept(desk):
    desk.process.stop()
    stored = [path.read_bytes() for path in (desk.process.folder / "data").rglob("*") if path.is_file()]
    assert stored
    return str([desk.model.requests, desk.reply, desk.process.log, stored])


def test_a_token_that_a_program_quotes_goes_nowhere(open_desk):
    desk = open_desk(section(MOODY, 'env = ["HOTEL_TOKEN"]'), HOTEL_TOKEN=SECRET, LOG_LEVEL="debug")

    assert "The token [secret] is not valid" in desk.use("complain")
    assert "sk-hotel" not in everything_kept(desk)


def test_a_key_in_the_address_goes_nowhere(open_desk, check, fake):
    def refuse(request):
        error = {"code": -32000, "message": f"{SECRET} in {request.path} has expired"}
        request.send_json(reply_to(request, {"error": error}), 400)

    hotel = section(f"{fake.url}/mcp?apiKey=sk-hotel-4f9a%2F1c%2B77")
    desk = open_desk(hotel, LOG_LEVEL="debug")
    fake.on_call("look", refuse)
    assert "has expired" in desk.use("look")

    fake.stop()
    assert desk.use("look").startswith("TOOL_ERROR")
    assert "sk-hotel" not in everything_kept(desk) + check(hotel).said
