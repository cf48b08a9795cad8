"""Reading and checking proofs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkit.entailment.proofs.language import MAX_STEPS, Proof, Step, find_proof, is_valid_proof
from toolkit.entailment.provers.formats import read_step, unquote, write_query, write_target

CONTEXT = {"sent1": "tin is a metal", "sent2": "metals conduct heat", "sent3": "a can is made of tin"}
HYPOTHESIS = "a can conducts heat"
PROOF = "sent1 & sent2 -> int1: tin conducts heat; int1 & sent3 -> hypothesis;"
START = Proof(HYPOTHESIS, CONTEXT)
HALF = START.extended(Step(("sent1", "sent2"), "int1", "tin conducts heat"))


@pytest.mark.parametrize("text", [PROOF, PROOF + " ", PROOF[:-1], "sent1 -> hypothesis"])
def test_valid_proofs(text):
    assert is_valid_proof(text, HYPOTHESIS, CONTEXT)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "INVALID_PROOF",
        "sent1 & sent2 -> int1: tin conducts heat;",
        "sent1 & sent9 -> hypothesis;",
        "sent1, sent2 -> hypothesis;",
        "int1 & sent3 -> hypothesis; sent1 & sent2 -> int1: tin conducts heat;",
        "sent1 & int1 -> int1: a circle; int1 -> hypothesis;",
        "sent1 -> int1: one; sent2 -> int1: two; int1 -> hypothesis;",
        "sent1 -> int1: a can conducts heat; int1 -> hypothesis;",
        "sent1 -> int1: as sent2 says; int1 -> hypothesis;",
        "sent1 -> hypothesis; sent2 -> hypothesis;",
        "sent1 -> sent2 -> hypothesis;",
    ],
)
def test_invalid_proofs(text):
    assert not is_valid_proof(text, HYPOTHESIS, CONTEXT)


def test_a_proof_has_a_longest_length():
    def chain(steps):
        return "".join(f"sent1 -> int{n}: x; " for n in range(1, steps)) + "sent1 -> hypothesis;"

    assert is_valid_proof(chain(MAX_STEPS), HYPOTHESIS, CONTEXT)
    assert not is_valid_proof(chain(MAX_STEPS + 1), HYPOTHESIS, CONTEXT)


@pytest.mark.parametrize(
    "reply",
    [
        PROOF,
        f"Here is the proof: {PROOF} I hope that helps.",
        f"```\n{PROOF}\n```\nThe last step, int1 & sent3 -> hypothesis, closes it.",
        "1. **Sent1 and sent2** → int1: tin conducts heat. Both say metal.\n2. int1, sent3 => hypothesis.",
        f"First try:\nsent1 & sent3 -> int1: wrong; int1 -> hypothesis;\nBetter:\n{PROOF}",
        f"{PROOF}\nOr perhaps sent2 & sent3 -> int1: something",
    ],
)
def test_the_proof_is_found_in_prose(reply):
    assert find_proof(reply) == PROOF


def test_plain_output_keeps_its_faults_and_mere_prose_has_no_proof():
    assert find_proof("sent1 & tin -> hypothesis; rubbish") == "sent1 & tin -> hypothesis; rubbish"
    assert find_proof("I cannot prove it from sent1 and sent2.") is None
    assert find_proof("Well:\n" + "sent1 & " * 100_000) is None


@pytest.mark.parametrize(
    ("output", "capped", "expected"),
    [
        (
            "int1 & sent3 -> int: a can is hot; sent1 -> hypothesis;",
            False,
            "int1 & sent3 -> int2: a can is hot;",
        ),
        (
            "The next step is `int1 & sent3 -> int7: a can is hot`. Why?",
            False,
            "int1 & sent3 -> int2: a can is hot;",
        ),
        (PROOF, False, "int1 & sent3 -> hypothesis;"),
        (PROOF.replace("tin conducts heat", "Tin conducts heat."), False, "int1 & sent3 -> hypothesis;"),
        ("int1 & sent3 -> int: a can is", True, "None"),
        ("int1 & tin & sent3 -> hypothesis;", False, "None"),
        ("int1 & sent3 -> int: ;", False, "None"),
    ],
)
def test_the_next_step_is_read_and_numbered(output, capped, expected):
    assert str(read_step(output, HALF, capped=capped)) == expected


def test_what_provers_read():
    sentences = "sent1: tin is a metal sent2: metals conduct heat sent3: a can is made of tin"
    whole = f"$hypothesis$ = a can conducts heat ; $context$ = {sentences}"
    assert write_query(START, "single_shot") == whole
    assert write_query(HALF, "stepwise") == f"{whole} ; $proof$ = sent1 & sent2 -> int1: tin conducts heat;"
    assert write_query(HALF, "quoting").endswith("= sent3: a can is made of tin int1: tin conducts heat")


def test_quotations_are_turned_back_into_ids():
    target = write_target(HALF.steps[0], START, "quoting")
    assert target == "tin is a metal & metals conduct heat -> int: tin conducts heat;"
    assert unquote(target, START) == "sent1 & sent2 -> int: tin conducts heat;"
    assert unquote("tin is metal & a can is of tin -> int: x;", START) == "sent1 & sent3 -> int: x;"
    assert unquote("tin is a metal & tin is a metal -> int: x;", START) == "sent1 & sent3 -> int: x;"
    assert unquote("all -> hypothesis;", HALF) == "sent3 & int1 -> hypothesis;"
    assert read_step(unquote("fish swim & tin is a metal -> int: x;", START), START) is None


PIECES = [
    "sent1",
    "sent2",
    "int1",
    "int",
    "hypothesis",
    " & ",
    " -> ",
    "->",
    ": ",
    ";",
    "; ",
    "\n",
    "tin",
    ".",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join))
def test_any_text_is_read_without_a_crash_and_valid_proofs_round_trip(text):
    read_step(unquote(text, HALF), HALF)
    found = find_proof(text)
    if found and is_valid_proof(found, HYPOTHESIS, CONTEXT):
        proof = Proof.parse(found, HYPOTHESIS, CONTEXT)
        assert Proof.parse(str(proof), HYPOTHESIS, CONTEXT) == proof
