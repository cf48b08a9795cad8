"""ROUGE and numeral accuracy."""

import json
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from toolkit.scoring.metrics.rouge import score_pair

ROUGES = ("rouge1", "rouge2", "rougeL")
SPLIT_OTHERWISE_BY_PUNKT = 484


def test_rouge_equals_the_organisers_and_the_papers(score, headline_pairs):
    rows = headline_pairs
    _, statistics = score(
        "rouge", [r["reference"] for r in rows], [r["prediction"] for r in rows], protocol="official"
    )
    for key, (rule, suffix) in product(ROUGES, [("rouge_official", ""), ("rouge_paper", "_paper")]):
        errors = np.abs(statistics.per_example(key + suffix) / 100 - [row[rule][key] for row in rows])
        wrong = {row.get("dev_index") for row, error in zip(rows, errors, strict=True) if error > 1e-9}
        assert wrong <= ({SPLIT_OTHERWISE_BY_PUNKT} if key + suffix == "rougeL" else set())


sentences = st.lists(
    st.lists(st.sampled_from(["a", "b", "c", "Dogs", "dog", "7"]), max_size=7).map(" ".join), max_size=3
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(sentences, sentences)
def test_rouge_equals_the_rouge_score_library(reference, prediction):
    names = ["rouge1", "rouge2", "rougeLsum", "rouge1", "rouge2", "rougeL"]
    expected = RougeScorer(names, use_stemmer=True).score("\n".join(reference), "\n".join(prediction))
    found = score_pair(". ".join(reference), "? ".join(prediction))
    assert found == pytest.approx([expected[name].fmeasure for name in names])


def test_a_line_break_ends_no_sentence():
    assert score_pair("dogs chase\ncats", "cats dogs") == score_pair("dogs chase cats", "cats dogs")


def test_texts_too_long_for_rouge_l_are_refused(score):
    scores, _ = score("rouge accuracy", ["word " * 5001], ["word " * 5000])
    assert "too long for ROUGE-L" in scores.missing["rouge"]


def test_nltk_waits_for_the_first_word():
    code = (
        "import sys, toolkit.cli.main, toolkit.scoring.metrics.rouge, toolkit.entailment.scoring.recall;"
        "sys.exit('nltk' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_only_the_official_rouge_splits_contractions(score):
    scores, _ = score("rouge", ["We can not go"], ["We cannot go"])
    assert scores.metrics["rouge2"].value == 100
    assert scores.metrics["rouge2_paper"].value == 0


def test_another_script_never_gets_a_silent_zero(score):
    scores, _ = score("rouge accuracy", ["油價上漲3成", "Цены растут"], ["油價上漲3成", "Цены растут"])
    assert list(scores.metrics) == ["accuracy"]
    assert "non-Latin script" in scores.missing["rouge"]
    texts = ["Oil Up 3%", "Café Shuts", "油價上漲"]
    scores, _ = score("rouge", texts, texts, protocol="official")
    assert scores.notes[0].endswith("non-Latin script: 1.")


def test_numeral_verdicts_equal_the_organisers_and_the_papers(score, reference):
    cases = reference("headline_numerals")
    golds, outputs = [case["gold"] for case in cases], [case["prediction"] for case in cases]
    _, statistics = score("numerals", golds, outputs, numerals=golds, programs=["Copy(1)"] * len(cases))
    for key, verdict in [
        ("numeral_accuracy", "official_correct"),
        ("numeral_accuracy_paper", "paper_correct"),
    ]:
        assert statistics.per_example(key).tolist() == [100 * case[verdict] for case in cases]


def test_pooled_numeral_accuracies_equal_the_organisers_and_the_papers(score, golden):
    whole = golden("numhg/headlines.json")
    rows = whole["examples"]
    scores, _ = score(
        "numerals",
        [row["reference"] for row in rows],
        [row["prediction"] for row in rows],
        numerals=[row["numerals"] for row in rows],
        programs=[[("Copy(1)", "Trans(one)")[kind] for kind in row["numeral_types"]] for row in rows],
    )
    for rule, suffix in [("numeral_official", ""), ("numeral_paper", "_paper")]:
        for kind, expected in whole["aggregate"][rule].items():
            key = f"numeral_accuracy_{kind}{suffix}".replace("_overall", "")
            assert scores.metrics[key].value == pytest.approx(100 * expected["accuracy"])


def test_headlines_with_several_numerals_count_only_by_the_papers_rule(score):
    scores, statistics = score(
        "numerals",
        ["3 Die", "2 of 9 Found", "Up 4"],
        ["3 Die at 5", "9 Found", "Up 4"],
        numerals=[["3"], ["2", "9"], ["4"]],
        programs=[["Copy(3)"], ["Trans(two)", "Copy(9)"], ["Copy(4)"]],
    )
    np.testing.assert_array_equal(statistics.per_example("numeral_accuracy"), [0, np.nan, 100])
    assert scores.metrics["numeral_accuracy_paper"].value == 75
    assert scores.metrics["numeral_accuracy_reasoning_paper"].value == 0
    assert "numeral_accuracy_reasoning" not in scores.metrics
    assert "leaves out 1 of 3" in scores.notes[0]


def test_real_headlines_get_the_organisers_scores_from_the_command_line(score_file, golden, corpus):
    run = score_file(
        "numhg_headline", "dev", corpus / "predictions/numhg/clulab_headline_dev.txt", "rouge numerals"
    )
    rows = [row for row in golden("numhg/headlines.json")["examples"] if row["system"] == "sub2_cz"]
    statistics = run.statistics().subset([row["dev_index"] for row in rows])
    assert statistics.per_example("rouge2") / 100 == pytest.approx(
        [row["rouge_official"]["rouge2"] for row in rows]
    )
    official = np.array([row["numeral_official"] for row in rows], dtype=float)
    np.testing.assert_array_equal(statistics.per_example("numeral_accuracy") / 100, official)
    paper = [np.mean(row["numeral_paper"]) for row in rows]
    assert statistics.per_example("numeral_accuracy_paper") / 100 == pytest.approx(paper)
    assert "leaves out 190 of 2,365" in json.dumps(run.record.scores.notes)
