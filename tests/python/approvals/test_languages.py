"""Which language the engine speaks, and an operator's own wording."""

from harness import call
from harness.launcher import PLAIN_AGENT
from harness.views import statuses


def test_the_request_then_the_message_then_the_browser_then_the_agent_names_the_language(serve, model):
    desk = serve(keys='language = "es"\n')
    french = "Bonjour, je voudrais réserver une table pour ce soir."
    german = {"Accept-Language": "de-CH, en;q=0.5"}
    for number, (message, headers, fields, word) in enumerate(
        [
            (french, german, {"language": "ja"}, "はい"),
            (french, german, {}, "oui"),
            ("4", german, {}, "ja"),
            ("4", {}, {}, "sí"),
        ]
    ):
        model.queue(call("book", table="T1"), "…")
        user = desk.user(session=f"s{number}")
        assert f"**{word}**" in user.say(message, headers, **fields)["response"].lower()
        assert statuses(user.say(word)) == ["done"]


def test_an_operator_rewords_a_line_and_the_word_that_confirms(launch, model, tables):
    desk = launch.prepare("serve", "agent.toml", env=model.env)
    (desk.folder / "agent.toml").write_text(PLAIN_AGENT.format(name="desk") + 'phrases = "words"\n' + tables.toml())
    (desk.folder / "words").mkdir()
    (desk.folder / "words/en.toml").write_text('[lines]\nplease_confirm = "One moment!"\n[words]\nyes = ["aye aye"]\n')
    user = desk.start().wait_ready().user()
    model.queue(call("book", table="T1"), "Here it is.", "Enjoy.")
    response = user.say("Please book a table for me")["response"]
    assert "One moment!" in response and "**aye aye**" in response
    assert statuses(user.say("Aye aye!")) == ["done"]
