"""Several outputs for a row: their mean, their majority and their best."""

import json
from pathlib import Path

import numpy as np
import pandas
import pytest

import toolkit
from tests.boards import edit_json, workshop  # noqa: F401
from tests.files import read_jsonl, review_task, write, write_jsonl
from toolkit.leaderboard.submission import Submission, hash_outputs
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.paired import paired_test
from toolkit.scoring.statistics import Statistics

KEYS = ("accuracy", "maj_at_3", "pass_at_3")


def values(run, keys=KEYS):
    return [pytest.approx(run.metrics[key].value) for key in keys]


def sums(*golds):
    write_jsonl("sums.jsonl", [{"question": f"Q{n}", "sum": gold} for n, gold in enumerate(golds)])
    spec = "data: {splits: {test: sums.jsonl}}\nanswer: {gold: '{{ sum }}', type: numeral}"
    return write("sums.yaml", spec)


@pytest.mark.parametrize(
    ("gold", "outputs", "majority", "any_right"),
    [
        ("1500", ["7", "1,500", "1500.0"], 100, 100),
        ("1500", ["1500", "7", "7.0"], 0, 100),
        ("1500", ["no idea", "no idea", "1500"], 100, 100),
        ("1500", ["7", "1500", "8"], 0, 100),
        ("1500", ["1500", "7", "8"], 100, 100),
        ("1500", ["", None, "none"], 0, 0),
        ("007", ["7", "007", "007"], 100, 100),
    ],
)
def test_votes(gold, outputs, majority, any_right):
    assert values(toolkit.score(sums(gold), [outputs]), KEYS[1:]) == [majority, any_right]


def test_intervals_are_over_rows():
    task, outputs = sums(*"1234"), ["1", "2", "3", "0"]
    once = toolkit.score(task, outputs).metrics["accuracy"]
    repeated = toolkit.score(task, [[output] * 3 for output in outputs]).metrics
    assert [repeated[key] for key in KEYS] == [once] * 3


def test_files_with_several_outputs(cli):
    task, outputs = sums("1", "2"), [["1", "1", "9"], ["9", "9", "2"]]
    run = toolkit.score(task, outputs, out="run")
    assert values(run) == [50, 50, 100] and [each.answer for each in run.readings(2)] == ["9", "2"]
    pandas.DataFrame({"prediction": outputs}).to_csv("cells.csv", index=False)
    for path in ("run/predictions.jsonl", "cells.csv"):
        assert values(toolkit.score(task, path)) == [50, 50, 100]
    assert [*toolkit.score(task, "run/predictions.jsonl", column="output").metrics] == ["accuracy"]
    other = toolkit.score(task, [["1", "1", "1"], outputs[1]], name="predictions")
    assert other.record.identity != toolkit.score(task, outputs).record.identity

    for cells, cause in [([["1", "2"], ["1", "2", "3"]], "as many outputs"), ([[0.1, 0.9]] * 2, "logits")]:
        write_jsonl("bad.jsonl", [{"prediction": cell} for cell in cells])
        error = cli("score", "--task", task, "--predictions", "bad.jsonl", status=2).err
        assert "bad.jsonl" in error and cause in error


def test_macro_f1_is_the_mean_of_the_samples(cli):
    task = review_task(extra="metrics: [f1]\nmain_metric: macro_f1\n")
    samples = [["good", "bad", "good", "bad"], ["good"] * 4, ["bad", "bad", "?", "good"]]
    singles = [toolkit.score(task, each) for each in samples]
    run = toolkit.score(task, list(zip(*samples, strict=True)))
    mean = np.mean([each.metrics["macro_f1"].value for each in singles])
    assert values(run, ["macro_f1"]) == [mean]
    change = cli("compare", singles[0].folder, run.folder, "--json").json["comparisons"][0]["metrics"][
        "macro_f1"
    ]
    assert change["delta"] == pytest.approx(mean - 100) and sorted(change["broken"]) == [0, 1, 2, 3]


def test_repeating_a_sample_changes_no_paired_test():
    gold, first, second = np.random.default_rng(0).integers(3, size=(3, 60))

    def run(*samples):
        pooled = Statistic.pooled([Statistic.macro_f1(gold, each) for each in samples])
        return Statistics(np.arange(60), np.zeros(60, dtype=int), {"f1": pooled})

    once = paired_test(run(first), run(second), "f1")
    repeated = paired_test(run(first, first), run(second, second, second), "f1")
    assert [repeated.delta, repeated.low, repeated.high] == pytest.approx([once.delta, once.low, once.high])
    assert repeated.p == pytest.approx(once.p, abs=0.01)


def test_headlines_get_the_mean_alone():
    def score(outputs):
        return toolkit.score("numhg_headline", outputs, split="sample", metrics=["rouge"])

    golds = [example.gold for example in score(["x"] * 8).examples()]
    run = score([[gold, "x"] for gold in golds])
    assert values(run, ["rouge1"]) == [50] and "maj_at_2" not in run.metrics


def test_samples_are_submitted_verified_and_gated(cli, workshop):  # noqa: F811
    def run(name, split):
        golds = enumerate(workshop.golds("numhg_reasoning"))
        outputs = [[gold, "0", "0"] if row < split else ["0", gold, gold] for row, gold in golds]
        return toolkit.score("numhg_reasoning", outputs, name=name, out=name)

    assert values(run("old", 50)) == [175 / 3, 75, 100]
    entry = toolkit.submit("old", "old")
    assert read_jsonl(entry / "outputs.jsonl")[0] == {
        "index": 0,
        "output": "1000",
        "more_outputs": ["0", "0"],
    }
    assert toolkit.verify_leaderboard([entry])[entry].recomputed["maj_at_3"].value == 75
    new = run("new", 100).folder
    assert "worse by 25.00" in cli("check", new, "--baseline", "old", "--metric", "maj_at_3", status=1).out
    assert "pass_at_3" in cli("compare", entry, new).out
    assert "maj_at_3" in Path(toolkit.report(new)).read_text()

    lines = (entry / "outputs.jsonl").read_text()
    (entry / "outputs.jsonl").write_text(changed := lines.replace('["0","0"]', '["1000","0"]', 1))
    edit_json(entry / "submission.json", lambda record: record.update(outputs_sha256=hash_outputs(changed)))
    (entry / "submission.json").write_text(
        json.dumps(Submission.read(entry).record.sealed().model_dump(mode="json"))
    )
    assert "maj_at_3 is given as 75.0" in " ".join(toolkit.verify_leaderboard([entry])[entry].problems)
