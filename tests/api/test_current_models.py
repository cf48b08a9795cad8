"""Models that reason and reject fields, and the spending cap on what is really sent to them."""

import json
import shutil
from pathlib import Path

import pytest

from tests.servers import Response, completion, error
from toolkit.core.places import home_dir

KEYS = [
    "40fa5cebbb634dc998460a6ed8d41a85",
    "9de0d76cc6e6011bc417869f5bd42b5e",
    "e070b99321b49b80277323fa868cf065",
]


def reply(text, reasoning, finish_reason="stop", hidden=False):
    details = {} if hidden else {"completion_tokens_details": {"reasoning_tokens": reasoning}}
    usage = {"prompt_tokens": 10, "completion_tokens": reasoning + bool(text), **details}
    return Response(
        {"choices": [{"message": {"content": text}, "finish_reason": finish_reason}], "usage": usage}
    )


def reasoner(needs=lambda row: 300, rejects=("max_tokens", "stop", "temperature"), hidden=False):
    def script(request):
        for field in rejects:
            if field in request.body:
                text = f"Unsupported parameter: '{field}' is not supported with this model."
                return error(400, text, **{} if hidden else {"param": field, "code": "unsupported_parameter"})
        row = int(request.query[1:])
        cap = request.body.get("max_completion_tokens") or request.body["max_tokens"]
        if needs(row) >= cap:
            return reply("", cap, "length", hidden)
        return reply(f"{row} END 99", needs(row), hidden=hidden)

    return script


def accuracy(outcome):
    return outcome.json["metrics"]["accuracy"]["value"]


def record():
    return json.loads(Path("run/run.json").read_text())


@pytest.mark.parametrize(
    ("model", "hidden"), [("gpt-6-luna", False), ("openai:x", False), ("openai:x", True)]
)
def test_a_current_model_works_and_the_run_records_what_was_sent(evaluate, server, model, hidden):
    server.script = reasoner(hidden=hidden)
    done = evaluate(model=model)
    assert accuracy(done) == 100
    assert server.requests[-1].body.keys() == {"model", "messages", "max_completion_tokens"}
    assert server.requests[-1].body["max_completion_tokens"] == 16 + 4096
    assert record()["model"]["dialect"] == {
        "cap_field": "max_completion_tokens",
        "omitted": ["stop", "temperature"],
        "reasoning_tokens": 4096,
    }
    assert "other_decoding" in [warning["kind"] for warning in done.json["warnings"]]

    server.requests.clear()
    assert accuracy(evaluate(model=model)) == accuracy(evaluate(out="again", model=model)) == 100
    assert not server.requests


def test_a_registered_model_keeps_a_temperature_that_is_accepted(evaluate, server):
    server.script = reasoner(needs=lambda row: 0, rejects=["max_tokens", "stop"])
    assert accuracy(evaluate(model="gpt-6-luna")) == 100
    assert [request.body["temperature"] for request in server.requests] == [0] * 40


def test_a_row_that_reasons_longer_gets_more_and_no_other_is_paid_again(evaluate, server):
    server.script = reasoner(needs=lambda row: {20: 5000, 30: 20_000}.get(row, 0), rejects=[])
    failed = evaluate(status=3)
    assert "Row index 30: reasoning used up the cap" in failed.err
    assert "model.max_reasoning_tokens" in failed.err
    assert [each.body["max_tokens"] for each in server.requests if each.query == "q20"] == [16, 4112, 16_400]
    server.requests.clear()
    assert accuracy(evaluate(max_reasoning_tokens=30_000)) == 100
    assert [(each.query, each.body["max_tokens"]) for each in server.requests] == [("q30", 30_016)]


@pytest.mark.parametrize(
    "settings", [{"request": "{max_tokens: 100}"}, {"max_reasoning_tokens": 0}, {"max_reasoning_tokens": 50}]
)
def test_reasoning_that_leaves_no_answer_is_never_a_score_of_zero(evaluate, server, settings):
    server.script = reasoner(rejects=[])
    for limit in (3, 40):
        failed = evaluate("--limit", limit, "--refused-as-wrong", out=limit, status=3, **settings)
        assert "reasoning used up the cap" in failed.err
    assert "q16" not in [request.query for request in server.requests]


@pytest.mark.parametrize(
    "cut",
    [
        completion("<think>Is it 5", "length"),
        Response({"choices": [{"message": {"reasoning_content": "Hm"}, "finish_reason": "stop"}]}),
        reply("The answer i", 14, "length"),
    ],
)
def test_other_signs_that_reasoning_cut_a_reply(evaluate, server, cut):
    server.script = lambda request: cut if "stop" in request.body else request.query[1:]
    assert accuracy(evaluate("--limit", 2)) == 100


def test_the_users_own_field_is_never_dropped(evaluate, server):
    server.script = reasoner(rejects=["temperature"])
    failed = evaluate(request="{temperature: 0.5}", concurrency=1, status=3)
    assert "model.request.temperature=null" in failed.err
    assert len(server.requests) == 1


def test_a_server_that_rejects_both_caps_ends_the_run(evaluate, server):
    server.script = reasoner(rejects=["max_tokens", "max_completion_tokens"])
    evaluate(concurrency=1, status=3)
    assert len(server.requests) == 2


def test_a_server_that_changes_what_it_accepts_gives_a_new_run(evaluate, server):
    evaluate("--limit", 2, out="earlier")
    server.script = reasoner(needs=lambda row: 0, rejects=["stop"])
    assert "different run" in evaluate(status=3).err
    assert accuracy(evaluate(out="later")) == 100


def test_replies_cached_by_the_first_release_are_found():
    """The keys are those that release 0.1.0 computes. Nothing connects."""
    from toolkit.backends.openai.backend import ApiBackend
    from toolkit.core.records import Prompt, Runtime
    from toolkit.specs.generation import Generation
    from toolkit.specs.lookup import load_model

    usage = {"prompt_tokens": 1, "output_tokens": 1}
    old = {
        "format_version": 1,
        "capped": False,
        "usage": usage,
        "usage_is_estimated": False,
        "served_by": "m",
    }
    for key in KEYS:
        (folder := home_dir("replies") / key[:2]).mkdir(exist_ok=True)
        (folder / f"{key}.json").write_text(json.dumps(old | {"text": key}))
    model = load_model("openai:m", {"base_url": "http://127.0.0.1:1/v1", "api_key_env": "UNSET_KEY"})
    prompts, found = [Prompt("2+2?", "Add.", (("1+1?", "2"),), seed=3)], []
    for generation in (Generation(stop=("\n",)), Generation(temperature=1, num_return_sequences=2)):
        backend = ApiBackend(model, Runtime())
        backend.negotiate(prompts, generation, 16)
        found += [each.text for each in next(backend.generate(prompts, generation)).candidates]
        assert backend.identity() == {"server": "http://127.0.0.1:1/v1", "model": "m", "endpoint": "chat"}
    assert found == KEYS


def test_a_finished_run_needs_no_server_or_cache(evaluate, server):
    evaluate()
    shutil.rmtree(home_dir("replies"))
    assert (accuracy(evaluate()), len(server.requests)) == (100, 40)


@pytest.mark.parametrize(
    ("fields", "billed"),
    [
        ("{max_tokens: null, max_completion_tokens: 4000}", 4000),
        ("{max_completion_tokens: 4000}", 4000),
        ("{max_tokens: 4000}", 4000),
        ("{max_tokens: 1000, best_of: 4}", 4000),
    ],
)
def test_the_cap_holds_for_what_is_sent(evaluate, server, fields, billed):
    server.script = lambda request: reply("1", billed - 1)
    failed = evaluate(request=fields, max_total_tokens=20_000, status=3)
    assert "at most 160,000 out" in failed.err
    assert "max_total_tokens=20000" in failed.err
    assert len(server.requests) == 4


@pytest.mark.parametrize("fields", ["{max_tokens: null}", "{max_tokens: -1}", "{n: 4}"])
def test_a_cap_that_cannot_hold_is_refused(evaluate, server, fields):
    evaluate(request=fields, max_total_tokens=20_000, status=2)
    assert not server.requests


@pytest.mark.parametrize(
    "response",
    [
        reply("1", 999, "abort"),
        reply("", 1000, "content_filter"),
        completion("1", fault="cut"),
        Response({"choices": [{"message": {"content": "1"}}]}),
    ],
)
def test_the_cap_counts_replies_that_are_billed_but_lost_or_uncounted(evaluate, server, response):
    server.script = lambda request: response
    evaluate(request="{max_tokens: 1000}", max_total_tokens=5000, status=3)
    assert len(server.requests) == 4


def test_the_cap_allows_for_a_server_that_writes_more_than_it_was_asked_to(evaluate, server):
    server.script = lambda request: reply("1", 999)
    evaluate(max_total_tokens=5000, concurrency=1, status=3)
    assert len(server.requests) == 4


def test_the_cap_counts_reasoning_and_a_higher_one_finishes_the_run(evaluate, server):
    server.script = reasoner(needs=lambda row: 4000, rejects=[])
    evaluate(model="gpt-6-luna", max_cost=0.01, status=3)
    assert len(server.requests) == 4
    assert (accuracy(evaluate(model="gpt-6-luna", max_cost=1)), len(server.requests)) == (100, 40)


@pytest.mark.parametrize(
    "name", ["gpt-3.5-turbo", "gpt-3.5-turbo-instruct", "gpt-4o", "gpt-4o-mini", "gpt-4.1"]
)
def test_a_removed_model_names_its_successor(evaluate, name):
    Path("mine.yaml").write_text(f"extends: {name}")
    for model in (name, "mine.yaml"):
        assert "shutdown by OpenAI" in (message := evaluate(model=model, status=2).err)
        assert "gpt-6-luna" in message
