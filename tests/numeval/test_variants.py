"""The variants of numhg_reasoning that run a model's program, or shorten its article."""

import json
from pathlib import Path

import pytest

from toolkit.answers.reading import read_answer
from toolkit.data.examples import load_dataset, training_examples
from toolkit.data.templates import render
from toolkit.numeval import calculator
from toolkit.numeval.excerpts import number_sentences
from toolkit.numeval.programs import is_complex
from toolkit.specs.lookup import load_task
from toolkit.training.weighting import resample


@pytest.mark.parametrize("protocol", ["default", "official"])
@pytest.mark.parametrize(
    ("output", "answer"),
    [
        ("Program: Add(2, 3); Answer: 6", "5"),
        ("Program: Round(Paraphrase(3,175, K), 0); Answer: 3.2", "3"),
        ("Program: Add(Span(a man; his son), Trans(two))\nAnswer: 2", "3"),
        ("Program: Subtract(2016, 1990);", "26"),
        ("Program: Copy(12); Answer: 13", "12"),
        ("Program: Trans(nine); Answer: 09", "09"),
        ("Program: Copy(many); Answer: 7", "7"),
        ("Program: Copy(1, 1600); Answer: 1600", "1600"),
        ("Program: Copy(1966-07); Answer: 1966", "1966"),
        ("Program: Divide(2, 0); Answer: 7", "7"),
        ("Program: Add(2; Answer: 7", "7"),
        ("Answer: 7", "7"),
    ],
)
def test_the_answer_is_the_programs_value_or_else_the_stated_one(output, answer, protocol):
    task = load_task("numhg_reasoning", "operator_calculator")

    assert read_answer(task, load_dataset(task, "sample", limit=1).examples[0], output, protocol) == answer


def test_compare_counts_the_rows_that_running_the_programs_fixes_and_breaks(cli):
    golds = [row.gold for row in load_dataset(load_task("numhg_reasoning"), "sample").examples]
    pairs = [(golds[0], "777"), (golds[1], "777"), ("777", golds[2]), *zip(golds[3:], golds[3:], strict=True)]
    Path("outputs.json").write_text(json.dumps([f"Program: Copy({a}); Answer: {b}" for a, b in pairs]))
    score = ["score", "--task", "numhg_reasoning", "--split", "sample", "--predictions"]
    cli(*score, "outputs.json", "--variant", "operator", "--out", "stated")
    cli(*score, "stated/predictions.jsonl", "--variant", "operator_calculator", "--out", "run")

    header, accuracy, *_ = cli("compare", "stated", "run", "--format", "csv").out.splitlines()

    change = dict(zip(header.split(","), accuracy.split(","), strict=False))
    assert (change["metric"], change["fixed"], change["broken"]) == ("accuracy", "2", "1")


def test_score_sends_each_output_through_the_calculator_once(cli, monkeypatch):
    outputs, seen = [f"«2+{n}=1»; The answer is 1" for n in range(8)], []
    monkeypatch.setattr(calculator, "correct_equations", lambda text: seen.append(text) or text)
    Path("outputs.json").write_text(json.dumps(outputs))

    cli(
        "score",
        "--task=numhg_reasoning",
        "--variant=cot_calculator",
        "--split=sample",
        "--predictions=outputs.json",
    )

    assert seen == outputs


def test_an_excerpt_has_the_first_sentence_and_those_with_numbers():
    kept = ["A storm hit.", "Dr. Lee of the U.S. Navy saw 3.5 feet of snow!", "(Twenty-one roads closed.)"]
    article = f"{kept[0]} It was a cold day. {kept[1]} Was anyone often out? {kept[2]}"

    assert number_sentences(article) == " ".join(kept)


@pytest.mark.parametrize("variant", ["answer", "operator", "cot"])
def test_an_excerpt_variant_changes_only_the_article(variant):
    whole, short = (load_task("numhg_reasoning", name) for name in (variant, f"{variant}_excerpt"))
    rows = load_dataset(whole, "sample").examples

    for row in rows:
        news = row.fields["news"]
        expected = render(whole.prompt.template, row).replace(news, number_sentences(news))
        assert render(short.prompt.template, row) == expected
    others = {"variant": True, "prompt": {"template"}}
    if variant == "answer":  # Its excerpt has the recipe of a leaderboard row, untried on whole articles.
        others["recipes"] = {"default": {"row_weight", "held_out"}}
    assert short.model_dump(exclude=others) == whole.model_dump(exclude=others)


@pytest.mark.parametrize("variant", ["operator", "cot_excerpt", "answer_excerpt"])
def test_a_variant_that_weights_its_rows_trains_on_every_row_that_calculates(variant):
    task = load_task("numhg_reasoning", variant)
    rows = training_examples(task, "sample")

    drawn = resample(rows, task.recipes["default"].row_weight, seed=0)

    calculating = [row for row in rows if is_complex(row.fields["program"])]
    assert calculating == [row for row in drawn if is_complex(row.fields["program"])] != []
    assert len(drawn) < len(rows)
