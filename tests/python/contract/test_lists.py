"""Lists are searched and paged, on every store."""

from contract.world import remember


def pages(user, path, read, **params):
    found, after = [], {}
    while after is not None:
        page = read(user.get(path, limit=2, **params, **after))
        found.append(page[0])
        after = page[1] and {"after": page[1]}
    return found


def test_chats_are_paged_and_found_by_title_in_any_script(world, alice, bob):
    titles = ["Đà Nẵng in May", "我对花生过敏", "Hue", "Back to da nang", "Hanoi"]
    for number, title in enumerate(titles):
        world.in_session(alice, f"s{number}").say(title)
    bob.say("Da Nang for Bob")

    def listed(**params):
        return pages(
            alice, "/api/sessions", lambda page: ([one["id"] for one in page["sessions"]], page["next"]), **params
        )

    assert listed() == [["s4", "s3"], ["s2", "s1"], ["s0"]]
    assert (listed(q="NANG đà"), listed(q="花生"), listed(q="%")) == ([["s3", "s0"]], [["s1"]], [[]])
    assert alice.http.get("/api/sessions", params={"after": "page 2"}).status_code == 400


def test_users_are_paged_and_found_by_id(world, alice):
    names = [f"{alice.name}-{letter}" for letter in "abcde"]
    for name in names:
        world.process.user(name).say("Hello")

    found = pages(
        alice, "/api/actors", lambda page: ([one["actorId"] for one in page["actors"]], page.get("next")), q=alice.name
    )

    assert found == [names[:2], names[2:4], names[4:]]


def test_facts_are_paged(alice):
    texts = [remember(alice, f"I like {thing}")["memory"] for thing in ["tea", "jazz", "kites", "rain", "maps"]]

    def group(page):
        return [record["memory"] for record in page["groups"][0]["records"]], page["groups"][0]["next"]

    found = pages(alice, "/api/memory", group, strategy="user-preferences")

    assert ([len(page) for page in found], sorted(text for page in found for text in page)) == (
        [2, 2, 1],
        sorted(texts),
    )
