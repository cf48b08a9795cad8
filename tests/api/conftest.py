import pytest

from tests.servers import real_server, scripted_server  # noqa: F401
from toolkit.backends.api import ApiBackend
from toolkit.core.records import Prompt, Runtime
from toolkit.specs.api_models import ApiModel
from toolkit.specs.generation import Generation


@pytest.fixture
def server(scripted_server, monkeypatch):  # noqa: F811
    """The scripted server, also as the default address: no test can reach OpenAI's."""
    monkeypatch.setenv("OPENAI_BASE_URL", scripted_server.url)
    monkeypatch.setattr("toolkit.backends.api_client._FIRST_BACKOFF_SECONDS", 0.001)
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
