"""An option that is given twice runs both values, or is refused."""

from pathlib import Path

import pytest
import typer

import toolkit
from toolkit.analysis.summary import overall_scores, overview_table
from toolkit.cli.main import app
from toolkit.core.errors import InputError

TASK = """
data: {splits: {test: rows.jsonl}}
prompt: {template: "{{ word }}"}
answer: {gold: "{{ word }}"}
variant: plain
variants: {plain: {}, noisy: {prompt: {template: "no {{ word }}"}}}
"""


def test_variants_stand_side_by_side():
    Path("rows.jsonl").write_text('{"word": "red"}\n{"word": "blue"}\n')
    Path("echo.yaml").write_text(TASK)
    Path("all.yaml").write_text("tasks: [echo.yaml]")
    results = toolkit.evaluate_all(
        ["all.yaml"], [lambda text: text], variants=["plain", "noisy"], seeds=[1, 2]
    )
    overall = overall_scores(results.runs, results.groups)
    assert [(each["variant"], each["value"]) for each in overall] == [("plain", 100)] * 2 + [("noisy", 0)] * 2
    cells = [(row[0].split()[-1], row[1]) for row in overview_table(results.runs, results.groups).plain_rows]
    assert cells == [("(plain)", "100.00 ± 0.00"), ("(noisy)", "0.00 ± 0.00")]
    with pytest.raises(InputError, match="`variants`"):
        toolkit.evaluate("echo.yaml", str, variant=["plain", "noisy"])


def single_valued(command, path=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield from single_valued(inner, (*path, name))
    for each in command.params:
        if each.opts[0].startswith("--") and not (each.multiple or each.is_flag):
            yield path, each.opts[0]


def test_no_command_keeps_the_last_of_two_values(cli):
    options = list(single_valued(typer.main.get_command(app)))
    assert {(("eval",), "--split"), (("check",), "--baseline"), (("score",), "--variant")} <= set(options)
    assert any(len(path) == 2 for path, _ in options)
    for path, option in options:
        error = cli(*path, option, "1", f"{option}=2", status=2).err
        assert f"{option} takes one value, and was given 1 and 2" in error


def test_a_key_is_set_once_and_the_same_value_may_be_repeated(cli):
    cap = "generation.max_new_tokens"
    assert "given 4 and 8" in cli("tasks", "qqa", "--set", f"{cap}=4", "--set", f"task.{cap}=8", status=2).err
    cli("tasks", "qqa", *["--set", f"{cap}=4", "--variant", "instruction"] * 2)


def test_a_refused_check_leaves_no_earlier_report(cli):
    run, base = (toolkit.score("numhg_reasoning", ["46"] * 8, split="sample", out=out).folder for out in "ab")
    cli("check", run, "--baseline", base)
    assert (run / "check.md").exists()
    cli("check", run, "--baseline", base, "--baseline", "other", status=2)
    assert not (run / "check.md").exists()
