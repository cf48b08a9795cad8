"""Greedy proof and search, driven by scripted provers and verifiers."""

from collections import namedtuple
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkit.entailment.proofs.language import INVALID_PROOF, Proof, is_valid_proof
from toolkit.entailment.provers.formats import read_step
from toolkit.entailment.provers.search import Attempt, Method, Proposal, Searcher, StepReply
from toolkit.entailment.provers.specs import Search
from toolkit.entailment.provers.verifier_examples import Entailment
from toolkit.entailment.scheduler import run_batched

START = Proof("goal", {"sent1": "a", "sent2": "b", "sent3": "c"})
Found = namedtuple("Found", ["text", "score", "counts", "retrieved"])
properties = settings(derandomize=True, max_examples=200, deadline=None)


def prove(starts, method, seeds=None):
    attempts = [Attempt(start, method, seed) for start, seed in zip(starts, seeds or [0], strict=True)]
    texts = dict(run_batched([attempt.stepwise() for attempt in attempts]))
    return [Found(texts[n], each.score, each.counts, each.retrieved) for n, each in enumerate(attempts)]


def searching(prover, verifier, search_prover=None, every=False, **search):
    searcher = Searcher(search_prover or prover, verifier, Search(verifier="scripted", **search))
    return Method(prover, searcher, use_every_sentence=every)


def scripted(table):
    """A prover from a table of the steps so far, and its candidates."""
    return lambda requests: [
        StepReply([Proposal(*entry) for entry in table.get(str(request.proof), [])]) for request in requests
    ]


class World:
    """Random models. A step's scores depend only on its texts, so a test can work out any proof's score.

    The few conclusions recur, and some equal a sentence or the hypothesis, which invites cycles.
    """

    def __init__(self, seed):
        self.seed = seed
        self.batches = []

    def chance(self, kind, premises, conclusion):
        return Random(f"{self.seed} {kind} {sorted(set(premises))} {conclusion}").uniform(0.01, 1)

    def prover(self, requests):
        self.batches.append(len(requests))
        return [StepReply(list(self.candidates(request)), repeatable=False) for request in requests]

    def candidates(self, request):
        random, texts = Random(f"{self.seed} {request.seed}"), request.proof.texts()
        for _ in range(6):
            premises = random.choices([*texts, *request.proof.unused() * 3, "int9"], k=random.randint(1, 3))
            text = random.choice(["p", "q", "r", "s", "t", "u", "fact 1", "goal", None, None])
            written = " & ".join(premises) + (f" -> int: {text};" if text else " -> hypothesis;")
            probability = self.chance("prover", [texts.get(name, "") for name in premises], text or "goal")
            yield Proposal(written if random.random() < 0.9 else "no idea", probability)

    def verifier(self, steps):
        return [self.chance("verifier", step.premises, step.conclusion) for step in steps]

    def score(self, text, start):
        """Of the weakest step that the hypothesis rests on."""
        proof = Proof.parse(text, start.hypothesis, start.context)
        texts, scores = proof.texts(), {}
        for step in proof.steps:
            claim = [texts[name] for name in step.premises], step.text or "goal"
            own = (self.chance("prover", *claim) + self.chance("verifier", *claim)) / 2
            scores[step.conclusion] = min(own, *(scores.get(name, 1) for name in step.premises))
        return scores["hypothesis"]


def start_of(sentences):
    return Proof("goal", {f"sent{number}": f"fact {number}" for number in range(1, sentences + 1)})


def restates(text):
    conclusions = [piece.partition(": ")[2] for piece in text.split(";")[:-2]]
    return "fact 1" in conclusions or len(set(conclusions)) < len(conclusions)


@properties
@given(st.integers(), st.integers(1, 7), st.integers(1, 4))
def test_search_gives_a_valid_acyclic_proof_that_never_scores_below_the_greedy_one(seed, sentences, patience):
    world, start = World(seed), start_of(sentences)
    [greedy] = prove([start], Method(world.prover))
    [found] = prove([start], searching(world.prover, world.verifier, patience=patience))
    greedy_is_valid = is_valid_proof(greedy.text, "goal", start.context)
    if found.text == INVALID_PROOF:
        assert not greedy_is_valid
        return
    # A valid step uses only earlier conclusions, so a valid proof has no cycle.
    assert Proof.parse(found.text, "goal", start.context, strict=True).is_complete
    if not restates(greedy.text):  # such a step is scored by the prover alone
        assert found.score == pytest.approx(world.score(found.text, start))
        assert not greedy_is_valid or found.score >= world.score(greedy.text, start) - 1e-6


def test_search_often_does_better_than_greedy():
    gains = []
    for seed in range(50):
        world, start = World(seed), start_of(4)
        [greedy] = prove([start], Method(world.prover))
        [found] = prove([start], searching(world.prover, world.verifier))
        if is_valid_proof(greedy.text, "goal", start.context):
            gains.append(found.score > world.score(greedy.text, start) + 0.01)
    assert sum(gains) > len(gains) / 2 > 10


@properties
@given(st.integers(), st.integers(1, 8), st.booleans())
def test_use_every_sentence_uses_each_exactly_once(seed, sentences, search):
    world, start = World(seed), start_of(sentences)
    method = searching(world.prover, world.verifier, every=True, patience=4)
    [found] = prove([start], method if search else replace(method, searcher=None, max_steps=3))
    proof = Proof.parse(found.text, "goal", start.context)
    assert proof.is_complete
    assert sorted(name for step in proof.steps for name in step.premises) == sorted(proof.texts())


def test_proofs_share_batches_and_depend_on_the_seed_alone():
    world, starts, seeds = World(0), [start_of(2 + n % 5) for n in range(40)], range(40)
    method = searching(world.prover, world.verifier)
    together = prove(starts, method, seeds)
    assert world.batches[0] == 40
    assert len(world.batches) < sum(world.batches) / 5
    assert together == [prove([start], method, [seed])[0] for start, seed in zip(starts, seeds, strict=True)]
    assert together != prove(starts, method, range(1, 41))


def test_greedy_takes_the_first_strictly_valid_candidate():
    first = ["nonsense", "sent1 & sent7 -> int: x;", "sent1 & sent2 -> int: c;", "sent1 & sent2 -> int: ab;"]
    table = {
        "": [(text,) for text in [*first, "sent1 -> hypothesis;"]],
        "sent1 & sent2 -> int1: ab;": [("int1 & sent3 -> hypothesis;",)],
    }
    [found] = prove([START], Method(scripted(table)))
    assert found.text == "sent1 & sent2 -> int1: ab; int1 & sent3 -> hypothesis;"
    assert found.counts["prover_calls"] == 2


def test_greedy_falls_back_on_a_restating_step_and_then_gives_up():
    table = {"": [("sent1 -> int: c;",)], "sent1 -> int1: c;": [("int1 -> hypothesis;",)]}
    assert prove([START], Method(scripted(table)))[0].text == "sent1 -> int1: c; int1 -> hypothesis;"
    assert prove([START], Method(scripted({"": [("sent1 -> int: goal;",)]})))[0].text == INVALID_PROOF


def test_a_second_prover_searches_and_its_better_step_lifts_the_whole_proof():
    first = "sent1 & sent3 -> int1: ab;"
    greedy = scripted(
        {"": [("sent1 & sent3 -> int: ab;", 0.9)], first: [("int1 & sent3 -> hypothesis;", 0.8)]}
    )

    def chat(requests):
        return [StepReply([Proposal("Try this:\nsent1 & sent2 -> int: ab")]) for _ in requests]

    def verifier(steps):
        return [0.1 if step == Entailment(("a", "c"), "ab") else 1.0 for step in steps]

    [found] = prove([START], searching(greedy, verifier, chat))
    assert found.text == "sent1 & sent2 -> int1: ab; int1 & sent3 -> hypothesis;"
    assert found.score == pytest.approx(0.9)


def test_a_prover_that_never_runs_out_of_conclusions_is_stopped():
    def endless(requests):
        return [StepReply([Proposal(f"sent1 -> int: thought {r.seed};")], repeatable=False) for r in requests]

    [found] = prove([START], searching(endless, lambda steps: [1.0] * len(steps), max_rounds=5))
    assert (found.text, found.counts["prover_calls"]) == (INVALID_PROOF, 25)


def test_a_row_counts_once_however_many_of_its_prompts_were_cut():
    def prover(requests):
        return [
            StepReply([Proposal(f"sent1 -> int: {r.seed};")], counts={"cut_prompts": 1}) for r in requests
        ]

    [found] = prove([START], Method(prover, max_steps=3))
    assert found.counts == {"cut_prompts": 1, "prover_calls": 3}


def test_conclusions_retrieve_new_facts():
    first = str(read_step("sent1 & sent2 -> int: ab;", START))
    prover = scripted({"": [("sent1 & sent2 -> int: ab;",)], first: [("int1 & sent4 -> hypothesis;",)]})

    def retriever(queries):
        return [["a", f"about {query}.", "more", "too many"] for query in queries]

    [found] = prove([START], Method(prover, retriever=retriever, retrieve_again=2))
    assert found.text.endswith("int1 & sent4 -> hypothesis;")
    assert found.retrieved == {"sent4": "about ab.", "sent5": "more"}
