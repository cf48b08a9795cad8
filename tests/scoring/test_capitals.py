"""Task 3 compares facts by their text, whatever its case."""

from pathlib import Path

import pytest

from tests.files import write_jsonl
from toolkit.data.examples import load_dataset
from toolkit.specs.lookup import builtin_task

TASK = "entailmentbank_task3"
METRICS = "--metric", "leaves", "--metric", "steps", "--metric", "intermediates_jaccard"


@pytest.mark.parametrize("change", [str.capitalize, str.upper, str.title])
@pytest.mark.parametrize(("protocol", "expected"), [("default", 100), ("official", 0)])
def test_case_counts_only_officially_in_scores_reports_and_submissions(
    cli, workshop, change, protocol, expected
):
    workshop.copy_sample("entailmentbank_task1"), workshop.copy_sample(TASK)
    # One fact of each row stays in the corpus, so that the others are submitted as hashes.
    rows = load_dataset(builtin_task(TASK), download=False).examples
    corpus = {str(row.index): row.fields["gold_context"]["sent1"] for row in rows}
    write_jsonl(workshop.data / builtin_task(TASK).data.corpus.path, [corpus])
    lines = [
        {
            "id": row.fields["id"],
            "slots": {"proof": row.gold},
            "worldtree_provenance": {
                name: {"original_text": change(text)} for name, text in row.fields["gold_context"].items()
            },
        }
        for row in rows
    ]
    options = "--predictions", write_jsonl("proofs.jsonl", lines), "--protocol", protocol, "--out", "run"
    scores = cli("score", "--task", TASK, *options, *METRICS, "--json").json["metrics"]
    assert [score["value"] for score in scores.values()] == [expected] * 7

    cli("report", "run")
    marks = Path("run/report.html").read_text().count("wrong leaf")
    assert (marks > len(rows)) == (protocol == "official")

    cli("submit", "run", "--name", "prover")
    (outcome,) = cli("leaderboard", "verify", "--no-download", "--strict", "--json").json["submissions"]
    assert outcome["recomputed"] == scores
