"""Telegram and Zalo, from their published bot APIs. They refuse what those refuse."""

import itertools
import re
import threading
import time
import uuid
from collections import defaultdict
from urllib.parse import urlsplit

from harness import LoopbackServer, wait_until
from harness.user import http_client

IDS = itertools.count(1000)


class Refused(Exception):
    def __init__(self, code, description, **more):
        self.body = {"ok": False, "error_code": code, "description": description, **more}


def units(text):
    return len(text.encode("utf-16-le")) // 2


def covered(text, entity):
    """Raises if the entity cuts a character in two."""
    return text.encode("utf-16-le")[2 * entity["offset"] :][: 2 * entity["length"]].decode("utf-16-le")


class Service(LoopbackServer):
    """`agent` stands in for the host of the webhook's address. `obstacle` may raise `Refused` at a message."""

    name = secret_header = ""

    def __init__(self):
        self.token = f"123456:{uuid.uuid4().hex}"
        self.agent = self.webhook = None
        self.sent = defaultdict(list)
        self.obstacle = lambda message: None
        self.files = {}
        self.problems = []

    @property
    def env(self):
        return {f"{self.name.upper()}_API_URL": self.url, f"{self.name.upper()}_TOKEN": self.token}

    def toml(self, more=""):
        return f'[{self.name}]\ntoken_env = "{self.name.upper()}_TOKEN"\n{more}\n'

    def require(self, condition, description):
        if not condition:
            self.problems.append(description)
            raise Refused(400, f"Bad Request: {description}")

    def handle(self, request):
        if request.path in self.files:
            request.send(self.files[request.path])
            return
        try:
            bot, _, method = request.path[1:].partition("/")
            if bot != f"bot{self.token}":
                raise Refused(401, "Unauthorized")
            if not hasattr(self, f"on_{method}"):
                raise Refused(404, "Not Found")
            request.send_json({"ok": True, "result": getattr(self, f"on_{method}")(**request.json())})
        except Refused as refusal:
            request.send_json(refusal.body, refusal.body["error_code"])

    def post(self, update, secret=None, agent=None):
        """One try at the webhook. Gives the status."""
        hook = wait_until(lambda: self.webhook, "the webhook")
        secret = hook["secret"] if secret is None else secret
        with http_client((agent or self.agent).url, {self.secret_header: secret} if secret else {}) as http:
            return http.post(urlsplit(hook["url"]).path, json=update).status_code

    def deliver(self, update):
        assert self.post(update) == 200

    def accept(self, chat, message):
        self.obstacle(message)
        self.sent[str(chat)].append(message)

    def on_sendChatAction(self, chat_id, action, message_thread_id=None):
        self.require(action in ("typing", "upload_photo"), "wrong parameter action")
        return True


class Telegram(Service):
    name, secret_header, longest = "telegram", "X-Telegram-Bot-Api-Secret-Token", 4096
    ME = {"id": 123456, "is_bot": True, "first_name": "Desk", "username": "desk_bot"}

    def __init__(self):
        super().__init__()
        self.polled = False
        self.pending = []
        self.polls = 0
        self._given = []
        self.alerts = {}
        self._changed = threading.Condition()

    def message(self, person, chat, text=None, photo=None, **more):
        message = {
            "message_id": next(IDS),
            "date": int(time.time()),
            "from": {"id": person, "is_bot": False, "first_name": "Guest", "language_code": "en"},
            "chat": {"id": chat, "type": "private" if chat > 0 else "supergroup"},
            **({"caption" if photo else "text": text} if text else {}),
            **more,
        }
        if photo:
            file = uuid.uuid4().hex
            self.files[f"/file/bot{self.token}/photos/{file}"] = photo
            sizes = [("thumbnail", 4), (file, 40)]
            message["photo"] = [{"file_id": id, "file_unique_id": id, "width": n, "height": n} for id, n in sizes]
        return {"update_id": next(IDS), "message": message}

    def click(self, person, message, button):
        query = {
            "id": str(next(IDS)),
            "from": {"id": person, "is_bot": False, "first_name": "Guest"},
            "message": {name: message[name] for name in ("message_id", "date", "chat", "from", "text")},
            "chat_instance": "1",
            "data": button["callback_data"],
        }
        return {"update_id": next(IDS), "callback_query": query}

    def deliver(self, update):
        if self.polled:
            self.offer(update)
            wait_until(lambda: update not in self.pending, "the update to be confirmed")
        else:
            super().deliver(update)

    def offer(self, update):
        """One that was confirmed comes once more, as if its confirmation had been lost."""
        with self._changed:
            self.pending.append(update)
            self._given = [one for one in self._given if one != update]
            self._changed.notify_all()

    def on_getMe(self):
        return self.ME | {"can_read_all_group_messages": True}

    def on_setWebhook(self, url, secret_token, allowed_updates=()):
        self.require(url.startswith("https://"), "an HTTPS URL must be provided for webhook")
        self.require(re.fullmatch(r"[A-Za-z0-9_-]{1,256}", secret_token), "secret token is not allowed")
        self.webhook = {"url": url, "secret": secret_token}
        return True

    def on_deleteWebhook(self):
        self.webhook = None
        return True

    def on_getUpdates(self, offset=0, limit=100, timeout=0, allowed_updates=()):
        if self.webhook:
            raise Refused(409, "Conflict: can't use getUpdates method while webhook is active")
        with self._changed:
            self.polls += 1
            own = self.polls
            self.pending = [one for one in self.pending if one not in self._given or one["update_id"] >= offset]
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.pending or self.polls != own, timeout)
            if self.polls != own:
                raise Refused(409, "Conflict: terminated by other getUpdates request")
            self._given = sorted(self.pending, key=lambda update: update["update_id"])[:limit]
            return self._given

    def on_getFile(self, file_id):
        if f"/file/bot{self.token}/photos/{file_id}" not in self.files:
            raise Refused(400, "Bad Request: invalid file_id")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"photos/{file_id}"}

    def on_answerCallbackQuery(self, callback_query_id, text="", show_alert=False):
        self.require(len(text) <= 200, "MESSAGE_TOO_LONG")
        self.alerts[callback_query_id] = text
        return True

    def on_editMessageReplyMarkup(self, chat_id, message_id, reply_markup=None):
        return True

    def on_sendMessage(self, chat_id, text, entities=(), **more):
        known = {"message_thread_id", "parse_mode", "link_preview_options", "reply_parameters", "reply_markup"}
        self.require(set(more) <= known, f"unknown parameters {more}")
        self.require(text.strip() and units(text) <= self.longest, "message text is empty or too long")
        for entity in entities:
            self.require(0 < entity["length"] <= units(text) - entity["offset"], "an entity is outside the text")
            try:
                covered(text, entity)
            except UnicodeDecodeError:
                self.require(False, "an entity begins or ends in the middle of a UTF-16 symbol")
        for button in itertools.chain(*more.get("reply_markup", {}).get("inline_keyboard", [])):
            self.require(button["text"] and 1 <= len(button["callback_data"].encode()) <= 64, "BUTTON_DATA_INVALID")
        chat = {"id": chat_id, "type": "private" if chat_id > 0 else "supergroup"}
        message = {"message_id": next(IDS), "date": int(time.time()), "chat": chat, "from": self.ME, "text": text}
        self.accept(chat_id, message | {"entities": entities} | more)
        return message


class Zalo(Service):
    name, secret_header, longest = "zalo", "X-Bot-Api-Secret-Token", 2000

    def message(self, person, chat, text=None, photo=None):
        message = {
            "from": {"id": str(person), "display_name": "Guest", "is_bot": False},
            "chat": {"id": str(chat), "chat_type": "PRIVATE" if chat > 0 else "GROUP"},
            "message_id": uuid.uuid4().hex[:20],
            "date": int(time.time() * 1000),
            **({"caption" if photo else "text": text} if text else {}),
        }
        if photo:
            path = f"/photos/{uuid.uuid4().hex}"
            self.files[path], message["photo"] = photo, self.url + path
        kind = "image" if photo else "text" if text else "unsupported"
        return {"ok": True, "result": {"event_name": f"message.{kind}.received", "message": message}}

    def on_getMe(self):
        return {"id": "123456", "account_name": "bot.desk", "account_type": "BASIC", "can_join_groups": False}

    def on_setWebhook(self, url, secret_token):
        self.require(url.startswith("https://") and 8 <= len(secret_token) <= 256, "invalid webhook")
        self.webhook = {"url": url, "secret": secret_token}
        return {"url": url, "updated_at": int(time.time() * 1000)}

    def on_sendMessage(self, chat_id, text):
        self.require(isinstance(chat_id, str) and 1 <= units(text) <= self.longest, "invalid message")
        self.accept(chat_id, {"text": text})
        return {"message_id": uuid.uuid4().hex[:20], "date": int(time.time() * 1000)}
