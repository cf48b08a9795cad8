"""A verdict compares like with like, and all of it."""

import shutil
from pathlib import Path

import pytest

import toolkit
from tests.files import write

PROSE = "I would say 7. Well then, 1000"


@pytest.mark.parametrize(
    ("options", "aspect"),
    [
        ({"protocol": "official"}, "protocol"),
        ({"sets": ["answer.marker=say"]}, "answer.marker"),
        ({"sets": [r"answer.pattern=^\d+$"]}, "answer.pattern"),
        ({"sets": ["answer.type=text"]}, "answer.type"),
    ],
)
def test_other_rules_are_refused(cli, workshop, options, aspect):
    baseline = workshop.run("strict", range(9), output=PROSE, **options)
    run = workshop.run("lenient", range(9), output=PROSE)
    assert f"differ in {aspect}" in cli("check", run, "--baseline", baseline, status=2).err
    assert f"differ in {aspect}" in cli("compare", run, baseline, status=2).err


def test_an_entry_under_another_protocol_is_refused(cli, workshop):
    workshop.submit("strict", protocol="official")
    assert "protocol" in cli("check", workshop.run("run"), "--baseline", "strict", status=2).err


def test_what_belongs_to_the_system_is_listed(cli, workshop):
    def model(prompt):
        return "«1000+3=9» The answer is 9"

    for variant, sets in [("answer", []), ("cot", []), ("cot_calculator", ["generation.max_new_tokens=9"])]:
        toolkit.evaluate("numhg_reasoning", model, variant=variant, sets=sets, out=variant)
    cli("compare", "answer", "cot")
    (comparison,) = cli("compare", "cot", "cot_calculator", "--json").json["comparisons"]
    assert comparison["metrics"]["accuracy"]["fixed"] == [3]
    cli("check", "cot_calculator", "--baseline", "cot")
    for listed in (" ".join(comparison["differences"]), Path("cot_calculator/check.xml").read_text()):
        for key in ("variant was 'cot'", "calculator was False", "max_new_tokens was 512", "model.function"):
            assert key in listed
    assert "calculator was False" in Path("cot_calculator/check.md").read_text()


def test_every_task_of_the_baseline_needs_a_run(cli, workshop):
    workshop.copy_sample("qqa")
    for run in (workshop.run("numbers", {0}), workshop.run("options", task="qqa")):
        toolkit.submit(run, "entry")
    shutil.move("runs", "base")
    run = workshop.run("numbers")
    for baseline in ("base", "entry"):
        assert "qqa" in cli("check", "runs", "--baseline", baseline, status=3).err
        cli("check", run, "--baseline", baseline)
    Path("base/options/run.json").unlink()
    assert "options" in cli("check", "runs", "--baseline", "base", status=2).err


def test_the_baselines_main_metric_is_always_checked(cli, workshop):
    run = workshop.run("run", range(0, 200, 4), sets=["main_metric=accuracy_simple"])
    assert "accuracy is worse" in cli("check", run, "--baseline", workshop.run("base"), status=1).out


@pytest.mark.parametrize(
    "mistake",
    [["--baseline", "absent"], [], ["--baseline"], ["--tolerance", "much"], ["--basline", "runs/base"]],
)
def test_a_check_that_fails_leaves_no_earlier_report(cli, workshop, mistake):
    run, baseline = workshop.run("run"), workshop.run("base")
    chosen = "--junit=junit.xml", "--summary", "summary.md"
    cli("check", baseline, "--baseline", run)
    cli("check", run, "--baseline", baseline)
    cli("check", run, *chosen, *mistake, status=2)
    assert not [*run.glob("check.*")]
    cli("check", run, "--baseline", baseline, *chosen)
    cli("check", run, *chosen, *mistake, status=2)
    assert not Path("junit.xml").exists() and not Path("summary.md").exists()


def test_only_its_own_reports_are_removed(cli, workshop):
    run, baseline, notes = workshop.run("run"), workshop.run("base"), write("notes.md", "Mine")
    cli("check", baseline, "--baseline", run)
    cli("check", run, "--baseline", baseline, "--summary", notes, "--alpha", 9, status=2)
    assert notes.read_text() == "Mine" and (baseline / "check.md").exists()
    cli("check", run, "--baseline", baseline, "--summary", notes / "below", status=2)
    assert not (run / "check.xml").exists()
