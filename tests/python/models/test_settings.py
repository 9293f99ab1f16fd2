"""`[model]` and `concierge init`. Every address is a fake's."""

import tomllib

import pytest

from operations.support.commands import DESK, run
from providers.fakes import each

from .fakes import ANSWER, Refusal, Reply
from .steps import only
from .test_fallback import ASKS

OWN = 'name = "m"\nbase_url = "{url}"\n'
MISTAKES = {
    "provider": (OWN + 'provider = "claude"', ["claude", "anthropic", "openai-responses"]),
    "misspelt key": (OWN + 'api_key_evn = "KEY"', ["api_key_evn", "api_key_env"]),
    "key in the file": (OWN + 'api_key = "sk-written-here"', ["api_key_env"]),
    "key for its variable": (OWN + 'api_key_env = "sk-written-here"', ["api_key_env"]),
    "no name": ('base_url = "{url}"', ["[model]", "`name`"]),
    "empty name": ('name = " "\nbase_url = "{url}"', ["`name` is empty"]),
    "two addresses": (OWN + 'base_url_env = "URL"', ["`base_url` or `base_url_env`"]),
    "not an address": ('name = "m"\nbase_url = "nowhere"', ["http"]),
    "unset key": (OWN + 'api_key_env = "ABSENT"', ["ABSENT is not set"]),
    "unset address": ('name = "m"\nbase_url_env = "ABSENT"', ["ABSENT is not set"]),
    "key with nowhere to go": ('name = "m"\napi_key_env = "ABSENT"', ["`provider` or `base_url`"]),
    "no variables": ('name = "m"', ["[model]", "LLM_BASE_URL"]),
    "negative price": (OWN + "price = {{ input = -1, output = 1 }}", ["`price`"]),
    "half a price": (OWN + "price = {{ input = 1 }}", ["output"]),
    "in a fallback": (OWN + '[[model.fallback]]\nbase_url = "{url}"', ["[[model.fallback]] 1", "`name`"]),
    "nested fallback": (OWN + f"[[model.fallback]]\n{OWN}[[model.fallback.fallback]]\n{OWN}", ["none of its own"]),
    "nine fallbacks": (OWN + f"[[model.fallback]]\n{OWN}" * 9, ["8 fallbacks"]),
}


def variables(fake):
    return {"LLM_BASE_URL": f"{fake.url}/v1", "LLM_MODEL": "usual", "LLM_API_KEY": fake.key}


@only("openai")
@each(("table", "named"), MISTAKES)
def test_a_mistake_is_named(launch, llm, table, named):
    files = {"desk.toml": f"{DESK}[model]\n{table.format(url=llm.url)}\n"}
    code, said = run(launch, "check", "desk.toml", files=files)
    assert code != 0 and all(words in said for words in named), said
    assert "sk-written-here" not in said and not llm.requests


def test_without_an_address_it_takes_the_variables(launch, llm):
    toml = f'[model]\nprovider = "{llm.provider}"\n[[model.fallback]]\nprovider = "{llm.provider}"\nname = "small"\n'
    llm.queue.append(Refusal(529))
    assert launch.agent(toml, env=variables(llm)).user().say("hi")["response"] == ANSWER
    assert [asked.body["model"] for asked in llm.requests] == ["usual", "small"]
    assert all(llm.key in str(asked.headers) for asked in llm.requests)


def test_no_variable_of_the_usual_model_reaches_another_address(launch, start, llm):
    usual = start("openai")
    env = variables(usual) | {"OWN_URL": f"{llm.url}/v1", "LLM_EXTRA_BODY": '{"user": "ours"}'}
    env |= {"LLM_REASONING_EFFORT": "high", "OPENAI_API_KEY": usual.key, "ANTHROPIC_API_KEY": usual.key}
    own = f'provider = "{llm.provider}"\nname = "m"\n'
    toml = f'[model]\n{own}base_url_env = "OWN_URL"\n[[model.fallback]]\n{own}base_url = "{llm.url}/b/v1"\n'
    llm.queue.append(Refusal(401))
    assert launch.agent(toml, env=env).user().say("hi")["response"] == ANSWER
    assert (len(llm.requests), usual.requests) == (2, [])
    for asked in llm.requests:
        assert (asked.headers["authorization"], asked.headers["x-api-key"]) == (None, None)
        assert '"ours"' not in asked.text and '"high"' not in asked.text


def test_a_redirect_does_not_take_the_key_along(serve, start, llm):
    elsewhere = start(llm.provider)
    llm.queue.append(Refusal(307, headers={"Location": elsewhere.url + llm.route}))
    assert serve(llm).user().stream("hi")[-1]["type"] == "error"
    assert not elsewhere.requests


@pytest.fixture
def first_init(launch, llm):
    llm.queue.append(ASKS)
    flags = ["--provider", llm.provider, "--base-url", f"{llm.url}/v1", "--model", "m"]
    process = launch.prepare("init", *flags)
    done = process.run(f"{llm.key}\n")
    assert done.returncode == 0 and llm.key not in done.stdout + done.stderr, done.stdout + done.stderr
    return process


@only("anthropic", "openai-responses")
def test_init_writes_an_agent_that_serves(first_init, llm):
    text = (first_init.folder / "my-agent.toml").read_text()
    assert tomllib.loads(text)["model"]["provider"] == llm.provider and llm.key not in text
    llm.queue.append(Reply("Hello."))
    first_init.arguments = ("serve", "my-agent.toml")
    assert first_init.start().user().say("hi")["response"] == "Hello."
    assert all(llm.key in str(asked.headers) for asked in llm.requests)


@only("anthropic")
def test_a_second_init_keeps_the_api_of_the_first(first_init, llm):
    llm.queue.append(ASKS)
    first_init.arguments = ("init", "--name", "second")
    done = first_init.run()
    assert done.returncode == 0, done.stdout + done.stderr
