"""Sending files, and reading what a model was sent of them."""

import base64
import io
import mimetypes

from PIL import Image


def b64(content):
    return base64.b64encode(content).decode()


def offer(user, name, content, media_type=None):
    media_type = media_type or mimetypes.guess_type(name)[0] or "application/octet-stream"
    return user.http.post("/api/files", params={"name": name}, content=content, headers={"Content-Type": media_type})


def upload(user, name, content, media_type=None):
    response = offer(user, name, content, media_type)
    assert response.status_code == 200, response.text
    return response.json()["id"]


def send(user, name, content, message="What is this?"):
    return user.say(message, attachments=[upload(user, name, content)])


def download(user, file, **params):
    return user.http.get(f"/api/files/{file}", params=params)


def parts(request):
    for message in request.messages[1:]:
        content = message["content"]
        yield from content if isinstance(content, list) else [{"text": content or ""}]


def words(request):
    """All that the model read after its system prompt."""
    return "\n".join(part.get("text", "") for part in parts(request))


def pictures(request):
    found = []
    for url in (part["image_url"]["url"] for part in parts(request) if "image_url" in part):
        head, content = url.split(",")
        found.append(Image.open(io.BytesIO(base64.b64decode(content))))
        assert head == f"data:image/{found[-1].format.lower()};base64"
    return found
