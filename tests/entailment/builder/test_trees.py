"""The beam and the decoder, against enumeration and the real scorer."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkit.core.records import Example
from toolkit.entailment.builder.beam import likely_trees
from toolkit.entailment.builder.decoding import best_tree, expected_steps_f1
from toolkit.entailment.builder.forests import Forest, renumbered, steps_of
from toolkit.entailment.builder.scorer_training import as_masks
from toolkit.entailment.builder.specs import Decoding
from toolkit.entailment.builder.writing import usable_conclusion
from toolkit.entailment.proofs.language import Proof, is_valid_proof
from toolkit.entailment.proofs.trees import tree_of
from toolkit.entailment.scoring.alignment import score_proof

CONTEXT = {f"sent{number}": f"fact {number}" for number in range(1, 7)}
quickly = settings(max_examples=60, derandomize=True, deadline=None)


@st.composite
def trees(draw):
    leaves = draw(st.lists(st.integers(0, 5), min_size=2, unique=True))
    forest = Forest.of_leaves(len(leaves))
    while len(forest.roots) > 1:
        forest = forest.after(draw(st.sampled_from(list(forest.merges()))))
    return renumbered(forest.conclusions, leaves)


def written(tree):
    names = {1 << leaf: name for leaf, name in enumerate(CONTEXT)} | {node: f"int{node}" for node in tree}
    ends = {node: f"int{node}: text {node}" for node in tree} | {max(tree): "hypothesis"}
    return " ".join(
        f"{' & '.join(map(names.get, premises))} -> {ends[node]};"
        for node, premises in steps_of(tree).items()
    )


@quickly
@given(trees(), trees())
def test_the_decoder_counts_steps_as_the_scorer_does(predicted, gold):
    example = Example(index=0, fields={"hypothesis": "h", "context": CONTEXT}, gold=written(gold), key="")
    assert is_valid_proof(written(predicted), "h", CONTEXT)
    scored = score_proof(example, written(predicted)).steps.f1
    assert expected_steps_f1([predicted], {gold: 1}) == pytest.approx([scored])


@quickly
@given(trees(), st.randoms(use_true_random=False))
def test_every_order_of_gold_merges_reaches_the_gold_tree(tree, random):
    forest = Forest(frozenset(1 << leaf for leaf in range(6) if max(tree) >> leaf & 1))
    while len(forest.roots) > 1:
        forest = forest.after(random.choice(forest.merges_towards(tree)))
    assert forest.conclusions == tree


def test_a_wide_beam_finds_every_tree_and_adds_up_the_orders():
    def even(pairs):
        return [(1, 1, 1)] * len(pairs)

    assert [len(likely_trees(leaves, even, 256)) for leaves in (2, 3, 4, 5)] == [1, 4, 26, 236]
    one_step = likely_trees(3, even, 256)[frozenset([0b111])]
    assert one_step == pytest.approx(1 / 2)


def test_a_narrow_beam_follows_the_odds():
    def odds(pairs):
        return [(100 if pair in ((0b0001, 0b0100), (0b0010, 0b1000)) else 1, 0.1, 0.1) for pair in pairs]

    assert likely_trees(4, odds, 1) == {frozenset([0b0101, 0b1010, 0b1111]): 1}


def test_the_best_bet_need_not_be_a_likely_tree():
    def trees_over(root):
        return {frozenset([0b11, root]): 1}

    leaf_sets = dict.fromkeys((0b11 | 1 << leaf for leaf in range(2, 7)), 0.2)
    assert best_tree(leaf_sets, trees_over, Decoding()) == {0b11}


def test_a_reused_premise_stays_with_its_first_step():
    text = "sent1 & sent2 -> int1: a; sent2 & sent3 -> int2: b; int1 & int2 -> hypothesis;"
    sentences, tree = as_masks(tree_of(Proof.parse(text, "h", CONTEXT)))
    assert (sentences, tree) == (["fact 1", "fact 2", "fact 3"], {0b011, 0b111})


PIECES = st.sampled_from(
    ["h", " ", "\n", ";", ":", "-", ">", "int", "sent", "1", "[STEP]", "$proof$", " and ", "so"]
)
TEXTS = st.lists(PIECES, max_size=5).map("".join)


@quickly
@given(TEXTS, st.lists(TEXTS, min_size=2, max_size=2), st.sampled_from(["h", "h and h", "and"]))
def test_whatever_the_writer_says_the_proof_is_valid(output, premises, hypothesis):
    text = usable_conclusion(output, premises, hypothesis)
    assert is_valid_proof(f"sent1 & sent2 -> int1: {text}; int1 & sent3 -> hypothesis;", hypothesis, CONTEXT)
