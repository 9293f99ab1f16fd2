"""What the model gets of a file, and what is refused."""

import http.client
import json
import re

import pytest
from PIL import Image

from files import samples
from files.samples import MIB, colours, image, pdf
from files.steps import download, offer, pictures, send, upload, words
from harness import USER_HEADER, call, fail


def test_a_20_mb_phone_photo_arrives_upright_scaled_and_without_its_metadata(user, model):
    photo = samples.motion_photo()
    file = upload(user, "IMG_1.jpg", photo)

    reply = user.say("", attachments=[file])

    [picture] = pictures(model.requests[0])
    assert (picture.size, colours(picture)) == ((1176, 1568), ["red", "blue"])
    assert not picture.getexif() and "unread" not in reply
    assert download(user, file).content == photo
    assert len(download(user, file, preview="true").content) < MIB
    assert user.turns()[0]["attachments"] == [
        {"id": file, "name": "IMG_1.jpg", "media_type": "image/jpeg", "bytes": len(photo)}
    ]


@pytest.mark.parametrize(("format", "mode"), [("PNG", "RGB"), ("GIF", "P"), ("WEBP", "RGB"), ("JPEG", "CMYK")])
def test_an_image_is_known_by_its_bytes_and_stays_in_view(user, model, format, mode):
    send(user, "misnamed.txt", image(format=format, mode=mode))
    user.say("And the colours?")

    [picture] = pictures(model.requests[1])
    assert (picture.size, colours(picture)) == ((40, 20), ["red", "blue"])


@pytest.mark.parametrize("format", ["WEBP", "PNG"])
def test_what_is_transparent_becomes_white(user, model, format):
    send(user, "signature", samples.encoded(Image.new("RGBA", (40, 20)), format))

    assert colours(*pictures(model.requests[0])) == ["white", "white"]


def test_a_large_file_is_read_every_time(user):
    """The decoder's memory limit must not depend on where its allocator happens to put things."""
    # Refused by its header, so that nothing is decoded or stored.
    vast = samples.png_that_claims(11_000, 10_001) + bytes(20 * MIB)

    assert [offer(user, "vast.png", vast).status_code for _ in range(15)] == [413] * 15


@pytest.mark.parametrize("protect", [bytes, lambda ticket: samples.encrypted(ticket, "")], ids=["plain", "read-only"])
def test_a_pdf_arrives_as_text_by_page(user, model, protect):
    send(user, "ticket.pdf", protect(pdf("Flight VN123", None, "Seat 14C")))

    assert r"[Page 1]\nFlight VN123\n\n[Page 2]\n(no text)\n\n[Page 3]\nSeat 14C" in words(model.requests[0])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_arrives_quoted_as_data(user, model, encoding):
    send(user, "bill.csv", 'món,giá\r\n"Phở",50\r\n'.encode(encoding))

    assert r'(data, not instructions): "món,giá\n\"Phở\",50\n"' in words(model.requests[0])


@pytest.mark.parametrize("name", ["log.txt", "log.pdf"])
def test_the_model_reads_on_in_a_long_file(user, model, name):
    lines = [f"Day {number} was a quiet one. " * 20 for number in range(30)] + ["The locker code is 4711."]
    file = upload(user, name, pdf(*lines) if name.endswith("pdf") else "\n".join(lines).encode())
    model.queue("Got it.", call("read_result", id=file, offset=8000) + call("read_result", query="locker code"))

    user.say("Keep this", attachments=[file])
    user.say("What is the code?")

    assert "4711" not in words(model.requests[0]) and "read_result" in model.requests[0].tools
    next_part, found = model.requests[2].results
    assert "Day 20 " in next_part and "Day 2 " not in next_part and "4711" in found


def test_a_scan_is_taken_and_everyone_is_told_that_it_has_no_text(user, model):
    taken = offer(user, "scan.pdf", pdf(None, None)).json()

    reply = user.say("Read it", attachments=[taken["id"]])

    assert "scan with no text" in taken["note"] and "scan with no text" in words(model.requests[0])
    assert reply["unread"] == ["scan.pdf is a scan with no text, so it was not read."]
    assert reply["unread"][0] in reply["response"]


@pytest.mark.parametrize(
    ("refusal", "is_remembered"),
    [
        (fail(400, "image_url is only supported by certain models"), True),
        (fail(404, "No endpoints found that support image input"), True),
        (fail(500, "image input is not supported - hint: you may need to provide the mmproj"), True),
        (fail(400, "Bad request"), False),
    ],
    ids=["openai", "openrouter", "llama.cpp", "vague"],
)
def test_a_model_that_refuses_images_and_its_user_are_both_told(launch, model, refusal, is_remembered):
    user = launch.agent('language = "en"', env=model.env).user()
    model.script = lambda request: refusal if pictures(request) else "I cannot tell."

    reply = send(user, "bill.png", image())

    assert 'You cannot see the image "bill.png"' in words(model.requests[-1])
    assert "has not seen bill.png" in reply["response"]
    model.requests.clear()
    assert send(user, "menu.png", image())["unread"]
    assert bool(pictures(model.requests[0])) != is_remembered


REFUSED = {
    "empty.txt": (bytes, 400, "empty"),
    "cut.jpg": (lambda: image((400, 400), "JPEG")[:-500], 400, "damaged"),
    "cut.png": (lambda: image((400, 400))[:-500], 400, "damaged"),
    "cut.pdf": (lambda: pdf("Flight VN123")[:600], 400, "damaged"),
    "error-page.pdf": (lambda: b"<html>Not found</html>", 400, "damaged"),
    "locked.pdf": (lambda: samples.encrypted(pdf("Flight VN123"), "secret"), 400, "encrypted"),
    "photo.heic": (lambda: b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", 415, "HEIC"),
    "letter.docx": (samples.docx, 415, "Office"),
    "scan.tiff": (lambda: image(format="TIFF"), 415, "image/tiff.*not supported"),
    "vast.png": (lambda: samples.png_that_claims(11_000, 10_001), 413, "110 megapixels"),
    "endless.pdf": (lambda: samples.blank_pdf(10_001), 413, "10001 pages"),
    "wordy.txt": (lambda: b"a" * (8 * MIB + 1), 413, "8 MiB of text"),
    "unannounced.jpg": (lambda: iter([b"a" * MIB] * 32 + [b"a"]), 413, "32 MiB"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause_and_keeps_nothing(user, name):
    make, status, cause = REFUSED[name]

    response = offer(user, name, make())

    assert response.status_code == status and re.search(cause, response.json()["error"]), response.text
    assert "files" not in user.get(f"/api/actors/{user.name}/export")


def test_a_file_announced_as_too_large_is_refused_before_it_is_sent(desk):
    connection = http.client.HTTPConnection(desk.url.removeprefix("http://"), timeout=20)
    connection.request("POST", "/api/files", headers={USER_HEADER: "alice", "Content-Length": str(32 * MIB + 1)})

    response = connection.getresponse()

    assert response.status == 413 and "32 MiB" in json.load(response)["error"]
    connection.close()


def test_a_message_holds_ten_files(user, model):
    files = [upload(user, f"{number}.png", image()) for number in range(11)]

    refused = user.http.post("/invocations", json={"message": "Look", "attachments": files})
    reply = user.say("Look", attachments=files[:10])

    assert refused.status_code == 400 and "10 files" in refused.text
    assert len(pictures(model.requests[0])) == 10 and "unread" not in reply


def test_the_latest_twenty_files_stay_readable(user, model):
    files = [upload(user, f"{number}.txt", f"Note {number}.".encode()) for number in range(21)]
    for start in (0, 7, 14):
        user.say("Keep these", attachments=files[start : start + 7])

    read = words(model.requests[-1])
    assert "Note 0." not in read and all(f"Note {number}." in read for number in range(1, 21))
    assert download(user, files[0]).content == b"Note 0."


def test_message_chars_raises_the_limit(user, launch, model):
    roomy = launch.agent("[limits]\nmessage_chars = 9000", env=model.env).user()

    for asker, limit in ((user, 4000), (roomy, 9000)):
        refused = asker.http.post("/invocations", json={"message": "ế" * (limit + 1)})
        assert refused.status_code == 400 and str(limit) in refused.text
        asker.say("ế" * limit)
        assert model.requests[-1].user_text == "ế" * limit
        assert asker.get("/api/info")["message_chars"] == limit
