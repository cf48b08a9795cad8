"""EntailmentBank's metrics."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkit.core.records import Example, Prediction, Runtime
from toolkit.data.examples import load_dataset
from toolkit.entailment.scoring.alignment import official_examples, score_proof
from toolkit.entailment.scoring.metrics import clean_for_judge
from toolkit.entailment.scoring.parsing import MAX_CHARACTERS, proof_line, proof_text, read_inferences
from toolkit.scoring.measuring import score_predictions
from toolkit.specs.lookup import load_metric, load_task

METRICS = "leaves steps intermediates_jaccard"
RUNS = [
    *(f"task{task}_T5_11B_{split}" for task in (1, 2, 3) for split in ("dev", "test")),
    *(f"task{task}_{system}_test" for task in (1, 2) for system in ("singleshot", "stepwise")),
    *("task1_nlproofs_test", "task1_gold_dev", "task1_gold_test"),
    *("task3_T5_11B_dev_jsonl", "task3_T5_11B_test_jsonl"),
]
GOLD = "sent1 & sent2 -> int1: ice is cold water; int1 & sent3 -> hypothesis; "
CONTEXT = {"sent1": "ice is water", "sent2": "ice is cold", "sent3": "cold water cools", "sent4": "cats purr"}
EXAMPLE = Example(0, {"id": "a", "hypothesis": "ice cools", "context": CONTEXT}, GOLD, "")
PROOF = {"type": "proof"}


def assert_scores(statistics, expected):
    found = statistics.per_example
    for name, key in [("leaves", "leaves"), ("steps", "steps"), ("intermediates", "intermediates_jaccard")]:
        assert found(f"{key}_f1") / 100 == pytest.approx([row[name]["F1"] for row in expected], abs=1e-12)
        assert found(f"{key}_all_correct").tolist() == [100 * row[name]["all_correct"] for row in expected]
    assert found("overall_jaccard_all_correct").tolist() == [100 * row["overall"] for row in expected]


def judged_pairs(diagnosis):
    return [[clean_for_judge(gold), clean_for_judge(text)] for text, gold in diagnosis.conclusions.items()]


def rows_of(corpus, task, split):
    return load_dataset(load_task(f"entailmentbank_task{task}"), split, data_dir=corpus / "data").examples


@pytest.mark.parametrize("name", RUNS)
def test_real_proofs_get_the_official_scores(score_file, golden, corpus, name):
    expected = golden(f"entailmentbank/{name}.json")
    task, file = f"entailmentbank_task{expected['task']}", corpus / expected["prediction_file"]
    run = score_file(task, expected["split"], file, METRICS, "--protocol", "official")
    assert_scores(run.statistics(), expected["examples"])


@pytest.mark.parametrize("protocol", ["official", "default"])
def test_odd_lines_get_the_official_scores(reference, protocol):
    rows = {row["id"]: Example(0, row, row["proof"], "") for row in reference("proof_rows")}
    task, metrics = load_task("entailmentbank_task1"), [load_metric(name) for name in METRICS.split()]
    cases = reference("proof_cases")
    assert len(cases) == 71
    for case in cases:
        example, context = rows[case["row"]], case.get("context")
        output = proof_line(case["slot"]) if "slot" in case else case["line"]
        prediction = Prediction(0, "", output, context)
        scores, statistics = score_predictions(
            task, [example], [prediction], metrics=metrics, protocol=protocol, runtime=Runtime()
        )
        assert not scores.missing, case["name"]
        if case["name"] == "t3_jsonl_capitalised_leaves" and protocol == "default":
            case = next(other for other in cases if other["name"] == "t3_jsonl_gold_texts_bogus_uuids")
        if "scores" in case:
            assert_scores(statistics, [case["scores"]])
        if case["official"] == "ok":
            diagnosis = score_proof(example, output, context=context, protocol=protocol)
            assert {own: gold or "NO_MATCH" for own, gold in diagnosis.alignment.items()} == case["alignment"]
            assert judged_pairs(diagnosis) == case["judged"]


@pytest.mark.parametrize("name", ["task1_nlproofs_test", "task2_stepwise_test"])
def test_real_bleurt_saw_the_same_pairs_and_our_threshold_gives_its_verdicts(golden, corpus, name):
    expected = golden(f"entailmentbank/real_bleurt/{name}.json")
    rows = rows_of(corpus, expected["task"], "test")
    lines = (corpus / expected["prediction_file"]).read_text().splitlines()
    threshold, checked = load_metric("intermediates").parameters["threshold"], 0
    for example, line, row in zip(official_examples(rows, rows), lines, expected["examples"], strict=True):
        diagnosis = score_proof(example, line)
        assert judged_pairs(diagnosis) == row["judge_pairs"]
        if len(row["judge_pairs"]) == 1:
            passes = row["mean_bleurt"] >= threshold
            assert diagnosis.intermediates(lambda *_, passes=passes: passes).f1 == pytest.approx(
                row["intermediates"]["F1"]
            )
            checked += 1
    assert checked > 50


def test_a_repeated_id_gets_its_own_gold_unless_the_protocol_is_official():
    first, last = EXAMPLE, replace(EXAMPLE, index=1, gold="sent4 -> hypothesis; ")
    task, metrics = load_task("entailmentbank_task1"), [load_metric("steps")]
    found = {
        protocol: score_predictions(
            task,
            [first],
            [Prediction(0, "", GOLD)],
            metrics=metrics,
            protocol=protocol,
            runtime=Runtime(),
            whole=[first, last],
        )[0]
        .metrics["steps_f1"]
        .value
        for protocol in ("default", "official")
    }
    assert found == {"default": 100, "official": 0}


def test_a_diagnosis_names_wrong_and_missing_parts():
    diagnosis = score_proof(
        EXAMPLE, "$proof$ = sent2 & sent1 -> int5: Cold water.; int5 & sent4 -> hypothesis;"
    )
    assert diagnosis.alignment == {"int5": "int1", "hypothesis": "int1"}
    assert [(step.text, step.correct) for step in diagnosis.predicted] == [
        ("cold water", True),
        ("ice cools", False),
    ]
    assert [step.correct for step in diagnosis.gold] == [True, False]
    assert (diagnosis.wrong_leaves, diagnosis.missing_leaves) == ({"sent4"}, {"sent3"})


def test_a_retrieved_context_is_compared_by_its_text():
    example = replace(EXAMPLE, fields={**EXAMPLE.fields, "gold_context": CONTEXT, "context": {}})
    retrieved = {"sent7": "ice is water", "sent8": "ice is cold", "sent9": "Cold water cools"}
    proof = "sent7 & sent8 -> int1: x; int1 & sent9 -> hypothesis"
    assert score_proof(example, proof, context=retrieved).steps.all_correct
    assert score_proof(example, proof, context=retrieved, protocol="official").wrong_leaves == {"sent9"}
    assert score_proof(example, proof, context=retrieved | {"sent9": "hot water cools"}).wrong_leaves == {
        "sent9"
    }


def test_an_invalid_proof_can_match_the_gold_and_only_validity_tells(score):
    misnamed = GOLD.replace("hypothesis", "int2: ice cools")
    outputs = [f"$proof$ = {GOLD}", GOLD, misnamed, "", GOLD * (MAX_CHARACTERS // len(GOLD) + 1)]
    fields = {name: [value] * 5 for name, value in EXAMPLE.fields.items()}
    scores, statistics = score(
        "steps validity", [GOLD] * 5, outputs, protocol="official", answer=PROOF, **fields
    )
    assert statistics.per_example("steps_f1").tolist() == [100, 100, 100, 0, 0]
    assert statistics.per_example("valid_proofs").tolist() == [100, 100, 0, 0, 0]
    assert "scored as empty: 1" in scores.notes[0]


PIECES = [
    "sent1",
    "sent2",
    "sent9",
    "int1",
    "hypothesis",
    " -> ",
    " & ",
    "&",
    ", ",
    ";",
    "; ",
    ":",
    " ",
    "[STEP] ",
    "x",
]
untidy = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(untidy, st.sampled_from([{}, {"gold_context": CONTEXT}]))
def test_any_text_is_scored_as_far_as_it_parses(text, more_fields):
    diagnosis = score_proof(replace(EXAMPLE, fields={**EXAMPLE.fields, **more_fields}), text)
    for match in (diagnosis.leaves, diagnosis.steps, diagnosis.intermediates(lambda *_: True)):
        assert 0 <= match.f1 <= 1


@settings(derandomize=True, max_examples=300, deadline=None)
@given(untidy.filter(lambda text: "[STEP]" not in text))
def test_a_json_slot_keeps_its_steps_as_a_line(slot):
    as_line = proof_text(proof_line(slot))
    assert read_inferences(as_line, by_text=True) == read_inferences(slot.strip(";"), by_text=True)


@pytest.mark.parametrize(
    "name", [f"{model}{way}_test" for model in ("simcse", "contriever", "dragon") for way in ("", "_split")]
)
def test_retrieved_facts_get_the_papers_recall(score_file, golden, corpus, name):
    file = corpus / f"predictions/entailmentbank/retrieval/{name}_contexts.jsonl"
    found = (
        score_file("entailmentbank_retrieval", "test", file, "recall")
        .statistics()
        .per_example("recall_at_25")
    )
    assert found / 100 == pytest.approx(
        golden("entailmentbank/recall_at_25.json")["per_example_seed_paper_definition"][name]
    )


@pytest.mark.parametrize("split", ["dev", "test"])
def test_the_official_contexts_get_their_recall(score_file, golden, corpus, split):
    file = corpus / f"predictions/entailmentbank/entailmentwriter/task3_T5_11B_{split}.tsv"
    found = score_file("entailmentbank_task3", split, file, "recall").statistics().per_example("recall_at_25")
    expected = golden("entailmentbank/recall_at_25.json")["per_example_seed_paper_definition"]
    np.testing.assert_allclose(found / 100, expected[f"official_v3_{split}"])


def test_recall_counts_each_gold_leaf_once_among_the_first_25_facts(score):
    facts = ["The ice is water.", "ice is water", *["noise"] * 22, "ICE is cold", "cats purr"]
    scores, _ = score("recall", [""], ["\n".join(facts)], answer={"type": "facts"}, context=[CONTEXT])
    assert scores.metrics["recall_at_25"].value == 50
    assert "over 25 facts" in scores.notes[0]
