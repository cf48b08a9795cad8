"""What provers and verifiers learn from."""

import json
import re

import pytest

from toolkit.data.examples import load_dataset, training_examples
from toolkit.entailment.proofs.language import Proof
from toolkit.entailment.proofs.trees import gold_proofs, tree_of
from toolkit.entailment.provers.formats import read_step, unquote
from toolkit.entailment.provers.prover_examples import ProverExamples
from toolkit.entailment.provers.verifier_examples import Entailment, verifier_examples
from toolkit.specs.lookup import load_task

FACTS = {f"sent{number}": f"fact {letter}" for number, letter in enumerate("abcde", 1)}
TREE = (
    "sent1 & sent2 -> int1: ab; sent3 & sent4 -> int2: cd; "
    "int1 & int2 -> int3: abcd; int3 & sent5 -> hypothesis;"
)
GOLD = Proof.parse(TREE, "all five", FACTS)
PADDED = Proof.parse(TREE, "all five", FACTS | {"sent6": "noise"})


@pytest.mark.parametrize("number", [1, 2])
def test_the_counts_are_those_of_nlproofs(corpus, number):
    golden = json.loads((corpus / "golden/entailmentbank/nlproofs_training_counts.json").read_text())
    expected = golden[f"task_{number}"]
    task = load_task(f"entailmentbank_task{number}")
    rows = training_examples(task, "test", data_dir=corpus / "data")

    prover = ProverExamples(gold_proofs(rows, strict=True), "stepwise", 1)
    assert len(prover) == expected["prover_train_proofs_kept_of_1313"]
    positives, negatives = verifier_examples(gold_proofs(rows, strict=False), 1)
    assert {"positives": len(positives), "negatives": len(negatives)} == expected["verifier_train"]
    dev = gold_proofs(load_dataset(task, "dev", data_dir=corpus / "data").examples, strict=False)
    steps = [node for proof in dev for node in tree_of(proof).conclusions() if len(node.children) > 1]
    assert len(steps) == expected["verifier_val"]["positives"]


def draws(proof, form="stepwise"):
    examples = ProverExamples([proof], form, 0)
    return [pair for epoch in range(200) for pair in examples.epoch(epoch)]


def read_query(query):
    hypothesis, context, partial = re.fullmatch(r".*?= (.*) ; .*?= (.*) ; .*?= (.*)", query).groups()
    return Proof.parse(partial, hypothesis, dict(re.findall(r"(sent\d): (fact \w|noise)", context)))


def by_text(step, proof):
    return frozenset(proof.texts()[premise] for premise in step.premises), step.text or proof.hypothesis


@pytest.mark.parametrize(
    ("gold", "goals"), [(GOLD, {"all five"}), (PADDED, {"all five", "abcd", "ab", "cd"})]
)
def test_each_target_is_a_gold_step_that_can_come_next(gold, goals):
    taught, seen_goals = set(), set()
    for query, target in draws(gold):
        partial = read_query(query)
        step = read_step(target, partial)
        partial.check(step, strict=True)
        taught.add(by_text(step, partial))
        seen_goals.add(partial.hypothesis)
    assert taught == {by_text(step, gold) for step in gold.steps}
    assert seen_goals == goals


def test_draws_are_fresh_for_each_epoch_and_fixed_by_the_seed():
    assert draws(GOLD) == draws(GOLD)
    assert len(set(draws(GOLD))) > 150


def test_quoting_teaches_every_step_in_each_epoch():
    pairs = ProverExamples([GOLD], "quoting", 0).epoch(0)
    assert [target.split(" -> ")[1] for _, target in pairs] == [
        "int: ab;",
        "int: cd;",
        "int: abcd;",
        "hypothesis;",
    ]
    assert unquote(pairs[0][1], Proof("all five", FACTS)).split(" -> ")[0] in (
        "sent1 & sent2",
        "sent2 & sent1",
    )


def test_single_shot_targets_are_the_gold_proof_renumbered():
    for query, target in draws(GOLD, "single_shot")[:10]:
        proof = read_query(f"{query} ; $proof$ = {target}")
        assert [by_text(step, proof) for step in proof.steps] == [by_text(step, GOLD) for step in GOLD.steps]


def test_positives_expand_conclusions_and_negatives_spoil_them():
    positives, negatives = verifier_examples([PADDED], 0)
    assert Entailment(("fact a", "fact b", "cd"), "abcd") in positives
    assert Entailment(("fact a", "cd"), "abcd") in negatives
    assert Entailment(("fact a", "fact e"), "fact a") in negatives
    assert any("noise" in step.premises for step in negatives)
    assert not set(positives) & set(negatives)
    assert positives[0].text_pair() == ("fact a. fact b.", "ab")
