"""Rows that a server refuses never keep a run from being finished."""

import json
from pathlib import Path

import pytest

from tests.api.conftest import saved
from tests.servers import Response, completion, error


def message(**fields):
    return Response({"choices": [{"message": fields, "finish_reason": "stop"}]})


FILTERS = {
    "azure": error(400, "The response was filtered", code="content_filter", param="prompt"),
    "openai": error(400, "Your prompt was flagged as potentially violating our usage policy"),
    "403": error(403, code="cyber_policy"),
    "as status 200": error(200, "The input was flagged", code=403),
    "finish_reason": completion("3", "content_filter"),
    "refusal": message(content=None, refusal="I cannot help with 3"),
    "refusal part": message(content=[{"type": "refusal", "refusal": "Not 3"}]),
}
REFUSALS = {
    "400": error(400, "too long", code="context_length_exceeded", param="messages"),
    "403": error(403, "blocked"),
    "500": error(500, "invalid content"),
}


def refusing(rows, response):
    return lambda request: response if request.query in {f"q{row}" for row in rows} else request.query[1:]


def warnings(document):
    return {warning["kind"]: warning["message"] for warning in document["warnings"]}


@pytest.mark.parametrize("kind", FILTERS)
def test_filtered_rows_count_as_wrong_and_are_shown(evaluate, server, kind):
    server.script = refusing([3, 30], FILTERS[kind])
    done = evaluate()
    assert done.json["metrics"]["accuracy"]["value"] == 95
    assert done.json["counts"]["filtered_rows"] == 2
    assert "2 of 40" in warnings(done.json)["filtered_rows"]
    assert (saved()[3]["output"], len(server.requests)) == ("", 40)


@pytest.mark.parametrize("kind", REFUSALS)
def test_other_refusals_wait_for_the_user(evaluate, cli, server, kind):
    server.script = refusing([3, 30], REFUSALS[kind])
    failed = evaluate(retries=0, status=3)
    assert f"Row index 3, 30: status {kind}: {REFUSALS[kind].body['error']['message']}" in failed.err
    assert "--refused-as-wrong" in failed.err
    assert (failed.out, len(saved()), len(server.requests)) == ("", 38, 40)
    identity = json.loads(Path("run/run.json").read_text())["identity"]

    done = evaluate("--refused-as-wrong", retries=0).json
    assert done["metrics"]["accuracy"]["value"] == 95
    assert {request.query for request in server.requests[40:]} <= {"q3", "q30"}
    record = json.loads(Path("run/run.json").read_text())
    assert record["identity"] == identity
    assert " --refused-as-wrong --out" in record["command"]
    assert f"status {kind}" in saved()[3]["error"]
    assert warnings(evaluate().json)["refused_rows"] in cli("compare", "run", "run").out.replace("\n", " ")


@pytest.mark.parametrize("concurrency", [1, 16])
def test_a_long_series_of_refused_rows_holds_nothing_up(evaluate, server, concurrency):
    server.script = refusing(range(35), REFUSALS["403"])
    evaluate(concurrency=concurrency, status=3)
    assert sorted(line["index"] for line in saved()) == [35, 36, 37, 38, 39]
    server.requests.clear()
    assert evaluate("--refused-as-wrong", concurrency=concurrency).json["counts"]["refused_rows"] == 35
    assert sorted(request.query for request in server.requests) == sorted(f"q{row}" for row in range(35))


@pytest.mark.parametrize("response", [REFUSALS["400"], REFUSALS["403"], FILTERS["azure"]])
def test_a_refusal_of_everything_stops_early_and_is_never_scored(evaluate, server, response):
    server.script = lambda request: response
    failed = evaluate("--refused-as-wrong", "--seed", 1, "--seed", 2, status=3)
    assert "so did a test request" in failed.err
    assert len(server.requests) == 17


def test_a_key_that_is_withdrawn_midway_makes_no_row_wrong(evaluate, server):
    server.script = lambda request: request.query[1:] if len(server.requests) <= 18 else REFUSALS["403"]
    evaluate("--refused-as-wrong", concurrency=1, status=3)
    assert (len(saved()), len(server.requests)) == (18, 35)


def test_a_short_run_that_is_refused_whole_is_not_scored_and_blocks_no_later_one(evaluate, server):
    server.script = lambda request: REFUSALS["403"]
    assert "--refused-as-wrong" not in evaluate("--refused-as-wrong", "--limit", 3, status=3).err
    server.script = lambda request: error(400, "Unsupported: stop") if "stop" in request.body else "1"
    assert evaluate("--limit", 3).json["n"] == 3


def test_a_busy_server_makes_no_row_wrong(evaluate, server):
    server.script = refusing([3], error(429))
    assert "model.retries" in evaluate("--refused-as-wrong", retries=0, status=3).err


@pytest.mark.parametrize(("answered", "status"), [(0, 429), (5, 200), (20, 429)])
def test_no_quota_stops_at_once(evaluate, server, answered, status):
    broke = error(status, "No credits", type="insufficient_quota", code="credit_balance_exhausted")
    server.script = lambda request: request.query[1:] if len(server.requests) <= answered else broke
    assert "No credits" in evaluate(concurrency=1, status=3).err
    assert len(server.requests) == answered + 1


def test_all_other_blocks_folds_tasks_models_and_seeds_are_sent(evaluate, server, monkeypatch):
    monkeypatch.setattr("toolkit.backends.openai.backend.ApiBackend.block_size", 3)
    Path("folded.yaml").write_text("extends: echo.yaml\ndata: {folds: 4}")
    server.script = refusing([0], REFUSALS["400"])
    several = ["--task", "folded.yaml", "--model", "openai:n", "--seed", 1, "--seed", 2]
    assert evaluate(*several, status=3).err.count("Row index 0: ") == 8
    assert [len(saved(folder)) for folder in Path("run").iterdir()] == [39] * 8
    runs = evaluate(*several, "--refused-as-wrong").json["runs"]
    assert [run["metrics"]["accuracy"]["value"] for run in runs] == [97.5] * 8


@pytest.mark.parametrize("response", [FILTERS["azure"], REFUSALS["400"]])
def test_one_refused_proof_leaves_the_others_and_earns_nothing(cli, server, response):
    Path("prover.yaml").write_text(
        "kind: proof_system\ntasks: {entailmentbank_task1: {use_every_sentence: true}}\n"
        "prover: {model: 'openai:m', generation: {temperature: 1, num_return_sequences: 2}}"
    )
    server.script = lambda request: response if "steel spoon" in request.query else "No idea."
    command = ["eval", "--task", "entailmentbank_task1", "--split", "sample", "--model", "prover.yaml"]
    command += ["--metric", "validity", "--json", "--out", "run"]
    if response is REFUSALS["400"]:
        assert "Row index 0: status 400" in cli(*command, status=3).err
        command.append("--refused-as-wrong")
    done = cli(*command).json
    assert [line["output"] == "" for line in saved()] == [True] + [False] * (done["n"] - 1)
    assert {"filtered_rows", "refused_rows"} & warnings(done).keys()


@pytest.mark.parametrize(
    ("content", "output"),
    [
        ([{"type": "text", "text": "It is "}, {"type": "text", "text": "0"}], "It is 0"),
        ([{"type": "thinking", "thinking": [{"type": "text", "text": "7?"}]}, {"text": "0"}], "0"),
        ("0 \ud83d \U0001f600", "0 \ufffd \U0001f600"),
    ],
)
def test_content_in_parts_or_with_a_lone_surrogate_is_read(evaluate, server, content, output):
    server.script = lambda request: message(content=content)
    assert evaluate("--limit", 1).json["metrics"]["accuracy"]["value"] == 100
    assert (saved()[0]["output"], len(server.requests)) == (output, 1)


def test_a_prompt_with_a_lone_surrogate_is_sent(ask):
    assert ask("a\ud83d")[0].candidates[0].text == "re: a\ufffd"


def test_empty_replies_and_dropped_beams_are_warned_of(evaluate, server):
    server.script = refusing([3], completion(""))
    found = warnings(evaluate("--set", "generation.num_beams=4").json)
    assert "1 " in found["empty_replies"]
    assert "4 beams" in found["other_decoding"]
