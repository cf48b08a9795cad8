import logging
import traceback

import pytest

from tests.servers import Response, completion, serving_script
from toolkit.backends.openai.server import find_server
from toolkit.core.errors import InputError, ToolkitError
from toolkit.specs.lookup import load_model

SECRET = "made-up-secret-123"


@pytest.fixture(autouse=True)
def _openai_account(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, f"account-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: account-team\nAuthorization: Bearer account-other")
    monkeypatch.setenv("MY_KEY", SECRET)


@pytest.fixture
def as_openai(server, monkeypatch):
    """The scripted server stands in for OpenAI's address."""
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setattr("toolkit.backends.openai.server.OPENAI_URL", server.url)


def test_another_server_sees_nothing_of_the_openai_account(ask, server):
    ask("by OPENAI_BASE_URL")
    ask("by the spec", base_url=server.url)
    ask("with its own key", api_key_env="MY_KEY")
    assert "account" not in str([request.headers for request in server.requests])
    assert [request.headers.get("authorization") for request in server.requests] == [
        None,
        None,
        f"Bearer {SECRET}",
    ]
    with pytest.raises(InputError, match="OpenAI alone"):
        ask("q", api_key_env="OPENAI_API_KEY")


def test_openai_gets_its_key(ask, server, as_openai):
    ask("q")
    (request,) = server.requests
    assert request.headers["authorization"] == "Bearer account-OPENAI_API_KEY"
    assert request.headers["openai-organization"] == "account-OPENAI_ORG_ID"
    assert request.body["max_completion_tokens"] == 32


def test_a_key_is_needed_only_for_new_requests(ask, server, as_openai, monkeypatch):
    paid = ask("q")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert ask("q") == paid
    with pytest.raises(InputError, match="set the environment variable OPENAI_API_KEY"):
        ask("new")


def test_a_redirect_is_not_followed(ask, server, as_openai):
    with serving_script() as other:
        server.script = lambda request: Response("", 307, {"Location": f"{other.url}/chat/completions"})
        with pytest.raises(ToolkitError, match="307"):
            ask("q")
        assert not other.requests


@pytest.mark.parametrize(
    ("url", "gets_the_key", "is_current"),
    [
        ("https://api.openai.com/v1", True, True),
        ("https://EU.api.openai.com/v1/", True, True),
        ("https://mine.openai.azure.com/openai/v1", False, True),
        ("https://mine.cognitiveservices.azure.com/openai/v1", False, True),
        ("https://mine.services.ai.azure.com/openai/v1", False, True),
        ("http://api.openai.com/v1", False, False),
        ("https://api.openai.com.invalid/v1", False, False),
        ("https://eu.api.openai.com.invalid/v1", False, False),
        ("https://host.invalid/eu.api.openai.com/v1", False, False),
        ("https://mine.openai.azure.com.invalid/v1", False, False),
    ],
)
def test_the_rules_for_each_host(url, gets_the_key, is_current):
    """These only read the address: nothing connects."""
    found = find_server(load_model("openai:m", {"base_url": url}))
    assert (found.authorization is not None, found.wants_max_completion_tokens) == (gets_the_key, is_current)


@pytest.mark.parametrize("status", [200, 400, 401, 500])
@pytest.mark.parametrize("in_url", [False, True])
def test_an_echoed_secret_goes_nowhere(ask, backend, server, monkeypatch, tmp_path, caplog, status, in_url):
    caplog.set_level(logging.DEBUG)
    settings = {} if in_url else {"api_key_env": "MY_KEY"}
    if in_url:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", f"//me:{SECRET}@"))

    def script(request):
        echo = f"{request.headers['authorization']} {SECRET}"
        return completion(echo) if request.query == "a" else Response({"error": {"message": echo}}, status)

    server.script = script
    found, trace = [], None
    try:
        ask("a", "b", into=found, retries=0, concurrency=1, **settings)
    except ToolkitError as error:
        trace = traceback.format_exception(error)
    assert trace or found[1].failure
    files = [path.read_text() for path in tmp_path.rglob("*.json")]
    seen = str([found, files, caplog.text, trace, backend().identity()])
    assert "[redacted]" in files[0]
    assert SECRET not in seen
    assert server.requests[0].headers["authorization"].split()[1] not in seen


@pytest.mark.parametrize("status", [200, 400, 403, 404, 500])
def test_no_sizeable_part_of_a_key_is_shown(cli, server, monkeypatch, tmp_path, status):
    key = "sk-Zq81LmX0pWv73TyRb5NcKd92HsGf46Ju"
    monkeypatch.setenv("MY_KEY", key)
    echo = (
        f"Bad key {key[:-1]}, {key[4:]}, {key[:12]}***{key[-7:]}, {key[:15]}\n{key[15:]} " + "." * 150 + key
    )
    server.script = lambda request: Response({"error": {"message": echo}}, status)
    sets = ["--set", "model.api_key_env=MY_KEY", "--set", "model.retries=0"]
    failed = cli("eval", "--task", "qqa", "--split", "sample", "--model", "openai:m", *sets, status=3)
    seen = failed.err + "".join(path.read_text() for path in tmp_path.rglob("*.json*"))
    assert "Bad key [redacted]" in failed.err
    assert not [start for start in range(len(key) - 5) if key[start : start + 6] in seen]


@pytest.mark.parametrize(("key", "query"), [("1", "11"), ("sk-no-key-required", "no-key-required")])
def test_a_placeholder_key_does_not_change_answers(ask, monkeypatch, key, query):
    monkeypatch.setenv("MY_KEY", key)
    assert ask(query, api_key_env="MY_KEY")[0].candidates[0].text == f"re: {query}"


@pytest.mark.parametrize(
    "setting",
    [
        {"base_url": f"http://me:{SECRET}@127.0.0.1/v1"},
        {"base_url": f"http://127.0.0.1/v1?key={SECRET}"},
        {"base_url": f"http://me:{SECRET}"},
        {"api_key_env": SECRET},
        {"api_key": SECRET},
    ],
)
def test_a_secret_in_a_spec_is_refused_and_not_repeated(setting):
    with pytest.raises(InputError, match=next(iter(setting))) as refusal:
        load_model("openai:m", setting)
    assert SECRET not in str(refusal.value)
