from collections import defaultdict
from pathlib import Path

import pytest

from tests.files import read_jsonl
from toolkit.backends.openai.backend import ApiBackend
from toolkit.core.records import Prompt, Runtime
from toolkit.specs.api_models import ApiModel
from toolkit.specs.generation import Generation


def saved(folder="run"):
    return read_jsonl(Path(folder, "predictions.jsonl"))


@pytest.fixture
def server(scripted_server, monkeypatch):
    """The scripted server, also as the default address: no test can reach OpenAI's."""
    monkeypatch.setenv("OPENAI_BASE_URL", scripted_server.url)
    monkeypatch.setattr("toolkit.backends.openai.client._FIRST_BACKOFF_SECONDS", 0.001)
    # A later server may get the same port.
    monkeypatch.setattr("toolkit.backends.openai.limits._budgets", {})
    monkeypatch.setattr("toolkit.backends.openai.scheduler._streaks", defaultdict(dict))
    return scripted_server


@pytest.fixture
def backend(server):
    return lambda **settings: ApiBackend(ApiModel(**{"kind": "openai", "model": "m"} | settings), Runtime())


@pytest.fixture
def ask(backend):
    """Completions in the prompts' order. `into` also receives them, should the call fail."""

    def run(*queries, generation=None, into=None, **settings):
        prompts = [Prompt(query) if isinstance(query, str) else query for query in queries]
        found = [] if into is None else into
        for completion in backend(**settings).generate(prompts, Generation(**generation or {})):
            found.append(completion)
        return sorted(found, key=lambda completion: completion.position)

    return run


@pytest.fixture
def evaluate(cli, server):
    """`eval` on a task of 40 rows, whose row N asks "qN" and has the answer N."""
    Path("rows.jsonl").write_text("".join(f'{{"q": "q{row}", "a": "{row}"}}\n' for row in range(40)))
    Path("echo.yaml").write_text(
        "data: {splits: {test: {path: rows.jsonl}}}\nprompt: {template: '{{ q }}'}\n"
        "answer: {type: numeral, gold: '{{ a }}'}\ngeneration: {max_new_tokens: 16, stop: [END]}\n"
        "metrics: [accuracy]\ndefaults_for: {chat: {prompt: {answer_format: ''}}}"
    )
    server.script = lambda request: request.query[1:]

    def run(*arguments, model="openai:m", out="run", status=0, **settings):
        sets = [word for key, value in settings.items() for word in ("--set", f"model.{key}={value}")]
        command = ["eval", "--task", "echo.yaml", "--model", model, "--json", "--out", out]
        return cli(*command, *sets, *arguments, status=status)

    return run
