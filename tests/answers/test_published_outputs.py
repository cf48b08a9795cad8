"""The counts that docs/answers.md gives for outputs that others published."""

import json

import pytest

import toolkit


@pytest.mark.parametrize(
    ("name", "column", "right"),
    [
        ("gsmplus_gpt4", "model_prediction", 1240),
        ("zeroeval_gpt-4o", "output", 1269),
        ("zeroeval_llama-3.1-8b", "output", 1108),
    ],
)
def test_real_gsm8k_outputs_are_read(corpus, name, column, right):
    rows = json.loads((corpus / "predictions" / "gsm8k" / f"{name}.json").read_text())
    run = toolkit.score("gsm8k", [row[column] for row in rows], data_dir=corpus / "data")
    assert run.metrics["accuracy"].value == pytest.approx(100 * right / 1319)
