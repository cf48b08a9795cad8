"""`check --task --model`, which evaluates until it knows."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

import toolkit
from toolkit.analysis.gate_reports import markdown_summary
from toolkit.evaluation.evaluate import evaluate_all
from toolkit.systems.functions import FunctionBackend, FunctionModel

ROWS = 300


def write_task(name="parity", rows=ROWS, **changes):
    lines = (json.dumps({"n": f"secret{n}", "label": ["even", "odd"][n % 2]}) for n in range(rows))
    Path(f"{name}.jsonl").write_text("\n".join(lines))
    spec = {
        "name": name,
        "data": {"splits": {"test": f"{name}.jsonl"}},
        "prompt": {"template": "Is {{ n }} even?"},
        "answer": {"gold": "{{ label }}", "type": "label", "labels": ["even", "odd"]},
        "metrics": ["accuracy", "f1"],
    }
    Path(f"{name}.yaml").write_text(yaml.safe_dump(spec | changes))
    return f"{name}.yaml"


def model(wrong=()):
    def answer(prompt):
        n = int(re.findall(r"secret(\d+)", prompt)[-1])
        answer.asked.append(n)
        return ["even", "odd"][(n + (n in wrong)) % 2]

    answer.asked = []
    return answer


@pytest.fixture
def task():
    toolkit.evaluate(task := write_task(), model(), out="base")
    return task


def check(task, candidate, baseline="base", **options):
    return toolkit.check(task=task, model=candidate, baseline=baseline, **{"tolerance": 5} | options)


def test_the_command_stops_early_and_eval_finishes_its_run(cli, task, scripted_server):
    worse = model(range(ROWS // 2, ROWS))  # The first rows would show nothing.
    scripted_server.script = lambda request: worse(request.query)
    options = ["--task", task, "--model", "openai:m", "--set", f"model.base_url={scripted_server.url}"]
    options += ["--out", "run"]
    found = cli("check", *options, "--baseline", "base", "--json", status=1).json
    used = found["rows_evaluated"]
    assert used == len(toolkit.load_run("run").predictions()) <= 64
    change = found["comparisons"][0]["metrics"]["accuracy"]
    assert change["low"] <= -50 <= change["high"] < -1
    assert min(change["broken"]) >= ROWS // 2
    assert "partial" in [warning["kind"] for warning in found["warnings"]]
    assert f"evaluated {used} of {ROWS} rows" in Path("run/check.md").read_text()
    assert ElementTree.parse("run/check.xml").find(".//*[@name='rows_evaluated']").get("value") == str(used)

    record = toolkit.load_run("run").record
    assert (record.partial, record.complete, record.scores.metrics) == (True, False, {})
    assert "toolkit eval" in cli("submit", "run", "--name", "m", status=3).err
    cli("compare", "base", "run", status=3)
    assert cli("check", *options, "--baseline", "base", "--json", status=1).json == found
    cli("check", *options, "--baseline", "nothing", status=2)
    assert not list(Path("run").glob("check.*"))

    cli("eval", *options)
    run = toolkit.load_run("run")
    assert (run.record.partial, run.metrics["accuracy"].value, run.warnings()) == (False, 50, [])
    assert sorted(worse.asked) == list(range(ROWS))


def test_an_unchanged_model_passes_on_a_sample_that_the_seed_decides(task):
    asked = []
    for seed in (None, None, 1):
        verdict = check(task, candidate := model(), seed=seed)
        assert (verdict.passed, verdict.rows_evaluated) == (True, len(candidate.asked))
        asked.append(candidate.asked)
    assert asked[0] == asked[1] != asked[2]
    assert len(asked[0]) < ROWS / 3


@pytest.mark.parametrize(("wrong", "passed"), [(15, True), (16, False)])
def test_the_exact_difference_decides_when_the_rows_run_out(task, wrong, passed):
    verdict = check(task, model(range(wrong)), alpha=0.001, out="run")
    assert (verdict.passed, verdict.rows_evaluated, verdict.partial) == (passed, ROWS, False)
    assert toolkit.load_run("run").record.complete


@pytest.mark.parametrize(
    ("word", "keys", "partial"),
    [
        ("micro_f1", ["micro_f1"], True),
        ("macro_f1", ["macro_f1"], False),
        ("f1", ["micro_f1", "macro_f1"], False),
    ],
)
def test_a_score_that_is_no_mean_of_rows_runs_in_full(task, word, keys, partial):
    verdict = check(task, model(), metrics=[word])
    assert (list(verdict.comparisons[0].changes), verdict.partial) == (keys, partial)


def test_votes_stop_early_too():
    toolkit.evaluate(task := write_task(), model(), samples=3, out="base")
    verdict = check(task, model(range(ROWS)), samples=3, metrics=["maj_at_3"])
    assert (verdict.passed, verdict.partial) == (False, True)


def test_a_users_metric_runs_in_full():
    Path("mine.py").write_text(
        "def score(prediction, reference):\n    return float(prediction == reference)\n"
    )
    Path("mine.yaml").write_text("implementation: mine.py:score\n")
    task = write_task(metrics=["mine.yaml"])
    toolkit.evaluate(task, model(), out="base")
    for metrics in ([], ["mine.yaml"], ["mine"]):
        verdict = check(task, model(range(ROWS)), metrics=metrics)
        assert (verdict.passed, verdict.rows_evaluated) == (False, ROWS)


def test_each_task_of_a_group_meets_its_baseline():
    Path("both.yaml").write_text(yaml.safe_dump({"tasks": [write_task("a", 150), write_task("b")]}))
    evaluate_all(["both.yaml"], [model()], out="base")
    verdict = check("both.yaml", model(range(150, ROWS)), out="runs")
    assert [each.changes["accuracy"].outcome for each in verdict.comparisons] == ["ok", "regressed"]
    assert [toolkit.load_run(each).record.partial for each in Path("runs").iterdir()] == [True, True]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"baseline": "nothing"}, "neither a run folder"),
        ({"limit": 100}, "number of rows"),
        ({"protocol": "official"}, "protocol"),
        ({"sets": ["answer.labels=[even, odd, neither]"]}, "answer.labels"),
        ({"metrics": ["acuracy"]}, "accuracy"),
        ({"tolerance": -1}, "tolerance"),
        ({"run": "base"}, "not both"),
    ],
)
def test_a_mistake_is_refused_before_any_row_is_asked(task, options, cause):
    with pytest.raises(toolkit.InputError, match=cause):
        check(task, candidate := model(), out="run", **options)
    assert (candidate.asked, Path("run").exists()) == ([], False)


def test_a_baseline_of_an_own_task_needs_none_of_its_text(task):
    Path("numbers").mkdir()
    for name in ("run.json", "statistics.npz"):
        shutil.copy(Path("base", name), "numbers")
    entry = toolkit.submit("base", "baseline")
    assert not any(b"secret" in file.read_bytes() for file in [*entry.iterdir(), *Path("numbers").iterdir()])
    for baseline in ("numbers", "baseline"):
        assert check(task, model(), baseline).passed
        assert "Broken by" in markdown_summary(check(task, model(range(ROWS)), baseline))
        assert toolkit.check("base", baseline).passed
        with pytest.raises(toolkit.InputError, match=r"(?i)renew"):
            check(task, model(), baseline, sets=["answer.pattern=(even)"])
    Path("numbers/statistics.npz").write_bytes(b"edited")
    with pytest.raises(toolkit.ToolkitError, match=r"statistics\.npz"):
        check(task, model(), "numbers")


def test_a_model_that_rounds_by_block_is_finished_as_if_never_stopped(task, monkeypatch):
    def answer(prompts):  # As in bfloat16, an output depends on what shares the call.
        return [model()(prompt) + " " * position for position, prompt in enumerate(prompts)]

    monkeypatch.setattr(FunctionBackend, "batch_invariant", False)
    rounding = FunctionModel(answer, name="rounding", version="1", batch_size=ROWS)
    assert check(task, rounding, out="run").partial
    whole = toolkit.evaluate(task, rounding, out="whole")
    assert toolkit.evaluate(task, rounding, out="run").predictions() == whole.predictions()
