"""The commands of the pages on exchanging and perturbations, run as they stand."""

from pathlib import Path

from tests.test_docs import run_commands


def test_the_exchanging_page_runs(cli):
    run_commands(cli, "docs/exchanging.md")
    assert len([*Path("store/data/numhg_reasoning/google/flan-t5-small").iterdir()]) == 2


def test_the_perturbations_page_runs(cli):
    assert "changed 6 of 6 rows" in run_commands(cli, "docs/perturbations.md")[-1].out
