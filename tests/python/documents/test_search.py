"""What is found in each format, and how its source is named."""

import unicodedata

import pytest

from harness import ScriptedModel

from .hotel import NOTHING, Hotel, search_and_repeat
from .pdfs import FI, pdf

FILLER = "The lobby is open all day and all night. " * 100
FILES = {
    "rules.md": "---\nauthor: zanzibar\n---\n# Stay\n\n## Pets\n\nDogs sleep free.\n\n## Pool\n\nTowels are lent.\n",
    "rooms/Wifi.TXT": "The network password is on the key card.\n",
    "spa.html": (
        "<head><title>x</title><style>.crimson {}</style></head><nav>Sitemap</nav><script>tracker()</script>"
        "<h1>Spa</h1><h2>Sauna &amp; steam</h2><p>Robes cost&nbsp;nothing.</p>"
        "<h2>Prices</h2><table><tr><td>Massage</td><td>450</td></tr><tr><td>Facial</td><td>300</td></tr></table>"
    ),
    "transfers.pdf": pdf("Taxis wait outside.", "", "The airport shuttle leaves hourly."),
    "menu.pdf": pdf(f"Grilled {FI}sh"),
    "gate.html": "<p>Ring R&amp;D, or type open_sesame*7.</p>",
    "nội quy.md": unicodedata.normalize("NFD", "# Hút thuốc\n\nChỉ được hút ở sân thượng.\n"),
    "windows.md": "# Laundry\r\n\r\nShirts are ironed overnight.\r\n".encode("utf-16"),
    "long.md": f"# Lobby\n\n{FILLER}\n\nUmbrellas stand by the door.\n",
    "faq.md": "# Questions\n\n## Breakfast\n\nIt is served until ten.\n\n## Fireworks are forbidden\n",
    ".draft.md": "Unicorns are stabled.",
    "logo.png": b"\x89PNG\r\n\x1a\n",
}


@pytest.fixture(scope="module")
def hotel(launch_for_module):
    with ScriptedModel(search_and_repeat) as model:
        yield Hotel(launch_for_module, FILES, model.env).start()


@pytest.mark.parametrize(
    ("query", "file", "place"),
    [
        ("Can my dog come?", "rules.md", "Pets"),
        ("pool", "rules.md", "Pool"),
        ("network password", "rooms/Wifi.TXT", None),
        ("wifi", "rooms/Wifi.TXT", None),
        ("robes", "spa.html", "Sauna & steam"),
        ("massage", "spa.html", "Prices"),
        ("taxi", "transfers.pdf", 1),
        ("airport shuttle", "transfers.pdf", 3),
        ("fish", "menu.pdf", 1),
        ("sân thượng", "nội quy.md", "Hút thuốc"),
        ("hut thuoc", "nội quy.md", "Hút thuốc"),
        ("shirts", "windows.md", "Laundry"),
        ("umbrella", "long.md", "Lobby"),
    ],
)
def test_a_source_names_its_file_and_its_heading_or_page(hotel, query, file, place):
    assert hotel.search(query) == [(file, place)]


def test_the_model_and_the_user_get_the_same_passage(hotel):
    guest = hotel.guest()
    reply = guest.say("dogs")
    assert reply["response"] == "**Pets** (rules.md)\nDogs sleep free."
    assert reply["sources"] == [{"file": "rules.md", "heading": "Pets", "text": "Dogs sleep free."}]
    assert not reply["approvals"]

    done = guest.stream("shuttle")[-1]
    assert done["response"] == "**Page 3** (transfers.pdf)\nThe airport shuttle leaves hourly."
    assert done["sources"] == [{"file": "transfers.pdf", "page": 3, "text": "The airport shuttle leaves hourly."}]


def test_a_long_section_comes_in_passages(hotel):
    sources = hotel.guest().say("lobby")["sources"]
    assert 1 < len(sources) <= 5
    assert max(len(source["text"]) for source in sources) <= 1_200


def test_a_heading_with_nothing_under_it_is_found(hotel):
    assert [file for file, _ in hotel.search("fireworks")] == ["faq.md"]


def test_the_text_of_html_is_given_as_it_is_shown(hotel):
    assert hotel.guest().say("gate")["sources"][0]["text"] == "Ring R&D, or type open_sesame*7."


def test_the_cells_of_a_table_stay_in_their_rows(hotel):
    [source] = hotel.guest().say("massage")["sources"]
    assert any("Massage" in line and "450" in line and "Facial" not in line for line in source["text"].splitlines())


@pytest.mark.parametrize("query", ["helicopter", "zanzibar", "crimson", "tracker", "sitemap", "unicorns", "?!"])
def test_what_a_reader_would_not_see_is_not_found(hotel, query):
    reply = hotel.guest().say(query)
    assert (reply["response"], reply.get("sources")) == (NOTHING, None)


def test_the_tool_says_what_the_documents_are_about(launch, model):
    Hotel(launch, {"rules.md": FILES["rules.md"]}, model.env).start().search("dogs")
    assert "Pets, Pool" in model.requests[-1].tools["search_documents"]["description"]
