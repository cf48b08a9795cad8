"""Outputs of chat and reasoning models, through `score`. outputs.jsonl is model-written."""

import json
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolkit
from tests.files import write
from toolkit.answers.reading import OutputReader
from toolkit.core.records import Example
from toolkit.data.values import number_value
from toolkit.specs.task import Task

CASES = [json.loads(line) for line in (Path(__file__).parent / "outputs.jsonl").read_text().splitlines()]


def score(output, gold, protocol="default", **answer):
    write("rows.jsonl", json.dumps({"gold": gold}))
    write(
        "task.yaml",
        json.dumps({"data": {"splits": {"test": "rows.jsonl"}}, "answer": {"gold": "{{ gold }}"} | answer}),
    )
    run = toolkit.score("task.yaml", [{"index": 0, "output": output}], protocol=protocol)
    return run.metrics["accuracy"].value, run.record.scores.unreadable_answers


def read(output, **answer):
    task = Task(data={"splits": {"test": "rows.jsonl"}}, answer={"gold": "{{ gold }}"} | answer)
    return OutputReader(task).read(Example(0, {}, "", ""), output)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["output"][:40])
def test_an_output_is_read_as_a_person_would(case):
    spec = {key: case[key] for key in ("type", "labels") if key in case}
    if case["answer"]:
        assert score(case["output"], case["answer"], **spec) == (100, 0)
    else:
        assert read(case["output"], **spec).answer is None


@pytest.mark.parametrize("output", ["**City:** Paris", "**City: Paris**", "So:\n**City:**\n\n**Paris**\n"])
def test_a_marker_in_bold_leaves_nothing_in_the_text(output):
    assert score(output, "Paris", type="text", marker="City:") == (100, 0)


@pytest.mark.parametrize(
    ("output", "gold", "default", "official"),
    [
        ("1,500", "1500", 100, 0),
        ("1500.00", "1,500", 100, 0),
        ("1.5e3", "1500", 100, 0),
        ("0.75", "3/4", 100, 0),
        ("0.333", "1/3", 0, 0),
        ("7", "007", 0, 0),
        ("007", "007", 100, 100),
        ("07", "7", 100, 0),
        ("0.50", "0.5", 100, 0),
    ],
)
def test_numbers_compare_by_value(output, gold, default, official):
    assert score(output, gold, type="numeral")[0] == default
    assert score(output, gold, "official", type="numeral")[0] == official


def test_a_blank_label_is_never_mentioned():
    assert read("It is good.", labels=["good", " "]).answer == "good"


def test_a_label_can_have_aliases():
    spec = {"labels": ["pos", "neg"], "aliases": {"pos": ["positive", "thumbs up"]}}
    assert score("I give it a thumbs up.", "pos", **spec) == (100, 0)
    assert score("It is not positive.", "pos", **spec) == (0, 1)
    for aliases, cause in [({"good": ["fine"]}, "not a label"), ({"pos": ["NEG"]}, "names two labels")]:
        with pytest.raises(toolkit.InputError, match=cause):
            score("pos", "pos", labels=["pos", "neg"], aliases=aliases)


@pytest.mark.parametrize(
    ("output", "step", "marked"),
    [
        ("**46**", "alone", "46"),
        (r"<think>5?</think>Of 55, \boxed{4\,200} of 9", "stated", r"4\,200"),
        ("46, because 9 were found", "opening", "46"),
        ("It lost **46**. Only 9 were found.", "bold", "46"),
        ("Of 55, 9 were found. So 46 are lost.", "conclusion", "46"),
        ("Of 55, 9 were found. That leaves 46.", "last", "46"),
        ("5 or 6", "hedged", None),
        ("<think>5", "still thinking", None),
        ("Who knows?", "not found", None),
    ],
)
def test_a_reading_names_its_step_and_place(output, step, marked):
    reading = read(output, type="numeral")
    assert (reading.step, reading.span and output[slice(*reading.span)]) == (step, marked)


def _operation(operands):
    def combine(left, sign, right):
        if sign == "/":
            return rf"\frac{{{left[0]}}}{{{right[0]}}}", left[1] / right[1]
        return f"{left[0]} + {right[0]}", left[1] + right[1]

    return st.builds(combine, operands, st.sampled_from("+/"), operands)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.recursive(st.integers(1, 99).map(lambda n: (str(n), Fraction(n))), _operation, max_leaves=6))
def test_an_expression_is_read_whole_or_not_at_all(expression):
    answer = read(rf"Of 3 ways, \boxed{{{expression[0]}}}", type="numeral").answer
    assert answer is None or number_value(answer) == expression[1]


PIECES = [
    *"0159,./-+^{}()$=*: \nAb",
    r"\frac",
    r"\boxed{",
    "answer is",
    "or",
    "one",
    "²",
    "５",
    "İ",
    "e9",
    '"answer":',
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=16).map("".join))
def test_any_text_gives_an_answer_or_none(output):
    assert read(output, type="numeral").answer != ""
    assert read(output, labels=["A", "B"]).answer in ("A", "B", None)
    assert read(output, labels=["0", "1"]).answer in ("0", "1", None)
