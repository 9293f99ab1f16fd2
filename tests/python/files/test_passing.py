"""Files on their way through: from the terminal and A2A callers, to agents, and back from tools and agents."""

import pytest

from files.samples import MIB, docx, image, noise, pdf
from files.steps import b64, download, pictures, upload, words
from harness import call, consult
from interop.support.callers import DIALECTS, Refused, SdkCaller, WireCaller
from interop.support.peers import Peers
from operations.support.commands import run

TABLE = {"table": 7, "guests": 2}
MENU_URL = "https://example.com/menu.pdf"


def blob(name, content, media_type):
    return {"type": "resource", "resource": {"uri": f"file:///out/{name}", "mimeType": media_type, "blob": content}}


def rich_result():
    return {
        "content": [
            {"type": "text", "text": "Here you are."},
            {"type": "image", "mimeType": "image/png", "data": b64(image())},
            blob("ticket.pdf", b64(pdf("Seat 14C")), "application/pdf"),
            {"type": "resource_link", "name": "menu", "uri": MENU_URL},
        ],
        "structuredContent": TABLE,
    }


def file_part(dialect, name, content, media_type):
    if dialect == "0.3":
        return {"kind": "file", "file": {"name": name, "mimeType": media_type, "bytes": b64(content)}}
    return {"filename": name, "mediaType": media_type, "raw": b64(content)}


def values(tree, *keys):
    """Whatever stands under one of the keys, at any depth."""
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree if isinstance(tree, list) else []):
        yield from [value] if key in keys else values(value, *keys)


@pytest.fixture
def chat(launch, desk, user):
    identity = ["--url", desk.url, "--user", user.name, "--session", user.session]
    files = {"a.txt": "Gate 12", "my b.txt": "Seat 14C", "empty.txt": ""}
    return lambda *arguments, stdin="": run(launch, "chat", *arguments, *identity, files=files, stdin=stdin)


def attached(user):
    return [[file["name"] for file in turn.get("attachments", [])] for turn in user.turns()]


def test_the_terminal_attaches_by_flag_and_by_command(chat, user, model):
    code, said = chat("--attach", "a.txt", stdin="First\n/attach 'my b.txt'\nSecond\nThird\n")

    assert code == 0, said
    assert attached(user) == [["a.txt"], ["my b.txt"], []]
    assert "Gate 12" in words(model.requests[0]) and "Seat 14C" in words(model.requests[1])


def test_a_long_paste_in_the_terminal_becomes_a_file(chat, user, model):
    code, said = chat("Dear guest, " * 400 + "goodbye.")

    assert code == 0, said
    assert attached(user) == [["pasted-text.txt"]] and "goodbye." in words(model.requests[0])


@pytest.mark.parametrize(("name", "cause"), [("empty.txt", "is empty"), ("absent.txt", "cannot read")])
def test_the_terminal_sends_nothing_without_its_file(chat, model, name, cause):
    code, said = chat("Look", "--attach", name)

    assert code != 0 and name in said and cause in said and not model.requests


def test_the_terminal_says_where_a_tools_file_is(chat, model, notes):
    notes.result = rich_result()
    model.queue(call("read_note"))

    _, said = chat("Fetch it")

    assert "ticket.pdf" in said and "/api/files/f-" in said and MENU_URL in said


def test_a_tools_files_and_data_reach_the_model_and_the_user(user, model, notes):
    notes.result = rich_result()
    model.queue(call("read_note"))

    reply = user.say("Fetch it")

    assert len(pictures(model.requests[1])) == 1
    assert all(piece in words(model.requests[1]) for piece in ("Here you are.", "Seat 14C", MENU_URL, '"table":7'))
    files = {file["name"]: file for file in reply["files"]}
    assert download(user, files["image.png"]["id"]).content == image()
    assert download(user, files["ticket.pdf"]["id"]).content == pdf("Seat 14C")
    assert (files["menu"]["url"], reply["data"]) == (MENU_URL, [TABLE])
    assert user.turns()[0]["events"][-1]["files"] == reply["files"]


def test_a_tools_file_that_no_model_reads_can_still_be_downloaded(user, model, notes):
    letter = docx()
    notes.result = {"content": [blob("letter.docx", b64(letter), "text/html")]}
    model.queue(call("read_note"))

    [file] = user.say("Fetch it")["files"]

    assert "You cannot read it" in words(model.requests[1])
    served = download(user, file["id"])
    assert (served.content, served.headers["Content-Type"]) == (letter, "application/octet-stream")


def test_an_agents_files_and_data_reach_the_model_and_the_user(user, model, agent):
    agent.parts = [file_part("0.3", "map.png", image(), "image/png"), {"kind": "data", "data": TABLE}]
    model.queue(consult("helper", "Where do we sit?"))

    reply = user.say("Ask the helper")

    assert len(pictures(model.requests[1])) == 1 and '"table":7' in words(model.requests[1])
    assert [download(user, file["id"]).content for file in reply["files"]] == [image()]
    assert reply["data"] == [TABLE]


def test_the_card_names_each_file_that_an_agent_will_get(user, model, agent):
    contents = {"bill.jpg": image(format="JPEG"), "ticket.pdf": pdf("Seat 14C"), "diary.txt": b"Private"}
    files = [upload(user, *file) for file in contents.items()]
    model.queue(call("helper", request="Claim a refund", files=files[:2]))

    asked = user.say("Claim it", attachments=files)

    [card] = asked["approvals"]
    assert "files" in model.requests[0].tools["helper"]["parameters"]["properties"]
    assert [file["name"] for file in card["action"]["files"]] == ["bill.jpg", "ticket.pdf"]
    assert "bill.jpg" in asked["response"] and "ticket.pdf" in asked["response"] and not agent.received
    user.decide(card)
    assert agent.received[0].message["parts"][1:] == [
        file_part("0.3", "bill.jpg", contents["bill.jpg"], "image/jpeg"),
        file_part("0.3", "ticket.pdf", contents["ticket.pdf"], "application/pdf"),
    ]


@pytest.fixture(scope="module")
def peers():
    programs = Peers("")
    yield programs
    programs.stop()


@pytest.mark.parametrize("operation", ["send", "stream"])
@pytest.mark.parametrize(("sdk", "dialect"), [("python1", "1.0"), ("python1", "http+json"), ("python03", "0.3")])
def test_the_official_clients_send_files_and_get_artifacts(peers, desk, user, model, notes, sdk, dialect, operation):
    client = SdkCaller(peers.client(sdk), desk.url, dialect, user=user.name)
    message = client.message("Look")
    message["parts"].append(file_part(dialect, "bill.png", image((30, 30)), "image/png"))
    message["parts"].append(file_part(dialect, "note.txt", b"Gate 12", "text/plain"))
    notes.result = rich_result()
    model.queue(call("read_note"))

    events = list(client.perform(operation, {"message": message}))

    assert pictures(model.requests[0])[0].size == (30, 30) and "Gate 12" in words(model.requests[0])
    assert list(values(events, "raw", "bytes")) == [b64(image()), b64(pdf("Seat 14C"))]
    assert MENU_URL in values(events, "url", "uri") and TABLE in values(events, "data")


def test_a_large_file_comes_in_whole_and_goes_out_by_its_address(desk, user, model, notes):
    large = image(format="JPEG") + noise(2 * MIB)
    client = WireCaller(desk.url, "1.0", user=user.name)
    notes.result = {"content": [blob("large.jpg", b64(large), "image/jpeg")]}
    model.queue(call("read_note"))

    message = client.message("", parts=[file_part("1.0", "large.jpg", large, "image/jpeg")])
    [url] = values(list(client.perform("send", {"message": message})), "url")

    assert len(pictures(model.requests[0])) == 1
    assert url.startswith(desk.url) and user.http.get(url).content == large


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_caller_is_told_why_its_file_is_refused(desk, user, model, dialect):
    client = WireCaller(desk.url, dialect, user=user.name)

    for content, code, cause in ((docx(), -32005, "Office"), (b"%PDF-", -32602, "damaged")):
        with pytest.raises(Refused, match=f"{code}: .*{cause}"):
            client.send("", parts=[file_part(dialect, "file", content, "text/plain")])
    with pytest.raises(Refused, match="10 files"):
        client.send("", parts=[file_part(dialect, "file", b"Hi", "text/plain")] * 11)
    assert not model.requests


def test_a_file_part_that_is_not_base64_is_refused(desk, user):
    client = WireCaller(desk.url, "1.0", user=user.name)

    with pytest.raises(Refused, match="-32602"):
        client.send("", parts=[{"text": "Look"}, {"filename": "bill.png", "raw": "data:image/png;base64,AAAA"}])
