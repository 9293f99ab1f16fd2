"""`concierge init`, from an empty folder."""

import subprocess
import tomllib

import pytest

from harness import binary, call


@pytest.fixture
def init(tmp_path):
    def run(*flags, typed="", **env):
        env |= {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path / "data")}
        return subprocess.run(
            [binary(), "init", *flags], input=typed, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=60
        )

    return run


def written(folder):
    return sorted(path.name for path in folder.iterdir() if path.is_file())


@pytest.mark.parametrize("by_flags", [True, False])
def test_the_files_that_it_writes_pass_the_check(init, tmp_path, model, by_flags):
    url, key = model.env["LLM_BASE_URL"], "key$with#marks"
    model.queue(call("ask_user", question="Which city?"))

    done = (
        init("--base-url", url, "--model", "m", "--api-key", key) if by_flags else init(typed=f"4\n{url}\nm\n{key}\n")
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert "concierge serve my-agent.toml" in done.stdout and key not in done.stdout + done.stderr
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600
    assert tomllib.loads((tmp_path / "my-agent.toml").read_text())["keep_approvals"] is True

    model.queue(call("ask_user", question="Which city?"))
    assert init("--name", "second").returncode == 0
    assert [request.authorization for request in model.requests] == [f"Bearer {key}"] * 2


def test_a_model_that_does_not_answer_fails_the_check_and_the_files_stay(init, tmp_path):
    done = init("--provider", "ollama", "--base-url", "http://127.0.0.1:1/v1", "--model", "m")
    assert (done.returncode, written(tmp_path)) == (1, [".env", "my-agent.toml"])
    assert "concierge check my-agent.toml" in done.stdout


@pytest.mark.parametrize("name", [".env", "my-agent.toml"])
def test_it_overwrites_nothing(init, tmp_path, name):
    (tmp_path / name).write_text("# mine\n")
    done = init("--base-url", "http://127.0.0.1:1/v1", "--model", "m")
    assert (done.returncode, written(tmp_path), (tmp_path / name).read_text()) == (1, [name], "# mine\n")
    assert name in done.stderr


@pytest.mark.parametrize(
    ("flags", "env", "named"),
    [
        ([], {}, "--provider"),
        (["--provider", "openai"], {}, "--model"),
        (["--provider", "greennode"], {}, "--api-key"),
        (["--base-url", "localhost:8000", "--model", "m"], {}, "http://"),
        (["--base-url", "http://127.0.0.1:1/v1", "--model", "m"], {"LLM_API_KEY": "for-another"}, "LLM_API_KEY"),
    ],
)
def test_a_missing_or_wrong_answer_is_named_and_nothing_is_written(init, tmp_path, flags, env, named):
    done = init(*flags, **env)
    assert (done.returncode, named in done.stderr, written(tmp_path)) == (1, True, [])
