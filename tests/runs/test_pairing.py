"""Predictions are never shifted against their rows, or mixed with the gold."""

import json
import random
from pathlib import Path

import pandas
import pytest

import toolkit
from tests.files import write, write_jsonl

ROWS = 120
WORDS = [f"w{number}" for number in range(400)]
LABELS = ["red", "green", "blue"]
KINDS = {
    "numeral": ("type: numeral", lambda draw: str(draw.randrange(2, 900))),
    "label": (f"labels: {LABELS}", lambda draw: draw.choice(LABELS)),
    "text": ("type: text", lambda draw: " ".join(draw.sample(WORDS, 8))),
}


def make_task(kind="numeral", golds=None, data="", **columns):
    """A task, its golds, and the outputs of a system that is wrong in every tenth row."""
    (answer, invent), draw = KINDS[kind], random.Random(0)
    golds = golds or [invent(draw) for _ in range(ROWS)]
    rows = [
        {"text": f"question {row}", "y": gold} | {name: values[row] for name, values in columns.items()}
        for row, gold in enumerate(golds)
    ]
    write_jsonl("tasks/own.jsonl", rows)
    spec = f"data: {{splits: {{test: own.jsonl}}, {data}}}\nanswer: {{gold: '{{{{ y }}}}', {answer}}}"
    write("tasks/own.yaml", spec)
    return golds, ["1" if row % 10 == 5 else gold for row, gold in enumerate(golds)]


@pytest.fixture
def score(cli):
    """The accuracy of a file of lines or rows, or the message that refuses it."""

    def run(rows, *options, status=0):
        is_lines = isinstance(rows[0], str)
        file = write("p.txt", "\n".join(rows) + "\n") if is_lines else write_jsonl("p.jsonl", rows)
        outcome = cli("score", "--task", "own", "--predictions", file, "--json", *options, status=status)
        return outcome.err if status else round(outcome.json["metrics"]["accuracy"]["value"], 6)

    return run


def shuffled(rows):
    return random.Random(1).sample(list(rows), len(rows))


@pytest.mark.parametrize(
    ("kind", "layout", "message"),
    [
        ("numeral", "pred: 0, gold: {gold}", "hold the gold"),
        ("numeral", "pred={output} label={gold}", "hold the gold"),
        ("numeral", "pred 0 gold {gold}", "hold the gold"),
        ("numeral", "{{'pred': '0', 'answer': '{gold}'}}", "hold the gold"),
        ("numeral", "{{'a': 0, 'b': {gold}}}", "several values"),
        ("numeral", "('0', '{gold}')", "several values"),
        ("numeral", "[0, {gold}]", "several values"),
        ("numeral", "Row(a=0, b={gold})", "several values"),
        ("numeral", "0 {gold}", "several values"),
        ("numeral", "0,{gold}", "hold the gold"),
        ("numeral", "0 (expected: {gold})", "hold the gold"),
        ("label", "red | {gold}", "several values"),
        ("text", "my own words | {gold}", "hold the gold"),
        ("numeral", "{row},{output}", "row's number"),
        ("numeral", "{row};{output}", "row's number"),
        ("label", "Example {row}: {output}", "row's number"),
        ("text", "{row}. {output}", "row's number"),
    ],
)
def test_lines_that_hold_more_than_a_prediction_are_refused(score, kind, layout, message):
    pairs = enumerate(zip(*make_task(kind), strict=True))
    lines = [layout.format(row=row, gold=gold, output=output) for row, (gold, output) in pairs]
    assert message in score(lines, status=2)


def test_lines_that_start_with_the_ids_of_the_data_are_refused(score):
    ids = [f"story_x{row * 7}y" for row in range(ROWS)]
    _, outputs = make_task(id=ids)
    assert "number or id" in score([f"{a},{b}" for a, b in zip(ids, outputs, strict=True)], status=2)


@pytest.mark.parametrize("spelling", ["{},500", "{},5"])
def test_answers_with_commas_are_no_rows(score, spelling):
    golds, outputs = make_task(golds=[spelling.format(row + 1) for row in range(ROWS)])
    assert score(outputs) == 90
    assert score([golds[0]] * ROWS) == round(100 / ROWS, 6)


@pytest.mark.parametrize("layout", ["The answer is {}", "Correct answer: {}", "Well, the answer is {}."])
def test_a_perfect_system_may_answer_in_a_sentence(score, layout):
    assert score([layout.format(gold) for gold in make_task()[0]]) == 100


@pytest.mark.parametrize(
    ("column", "spelling"),
    [("question_id", int), ("doc_id", str), ("qid", lambda row: row + 1), ("uid", "test-{}".format)],
)
def test_shuffled_rows_are_paired_by_a_column_that_counts_them(score, column, spelling):
    _, outputs = make_task()
    assert score(shuffled([{column: spelling(row), "pred": each} for row, each in enumerate(outputs)])) == 90


def test_rows_are_paired_by_an_id_of_the_data_under_any_name(score):
    ids = shuffled(WORDS)[:ROWS]
    _, outputs = make_task(data="fields: {text: text, y: y}", question_id=ids)
    assert score(shuffled([{"question_id": a, "pred": b} for a, b in zip(ids, outputs, strict=True)])) == 90


@pytest.mark.parametrize(
    ("column", "numbers", "message"),
    [
        ("question_id", shuffled(range(ROWS)), "better in their order than by their ids"),
        ("position", shuffled(range(ROWS)), "'position' are out of order"),
        ("doc_id", [0, 1, 1, *range(3, ROWS)], "has 1 more than once"),
    ],
)
def test_doubtful_row_numbers_are_refused(score, column, numbers, message):
    rows = [{column: a, "pred": b} for a, b in zip(numbers, make_task()[1], strict=True)]
    assert message in score(rows, status=2)


def test_a_copy_of_the_gold_shows_that_labels_were_sorted(score):
    rows = [{"gold": gold, "pred": output} for gold, output in zip(*make_task("label"), strict=True)]
    assert score(rows) == 90
    assert "in another order" in score(sorted(rows, key=str), status=2)


def test_a_series_is_paired_by_its_index():
    series = pandas.Series(make_task("label")[1])
    assert toolkit.score("own", series.sort_values()).metrics["accuracy"].value == pytest.approx(90)
    with pytest.raises(toolkit.InputError, match="better in their order"):
        toolkit.score("own", series.set_axis(shuffled(range(ROWS))))
    with pytest.raises(toolkit.InputError, match="not a DataFrame"):
        toolkit.score("own", series.to_frame())


FAULTS = {
    "title": (lambda lines: ["My results", *lines[:-1]], "1 row earlier"),
    "first lost": (lambda lines: [*lines[1:], "1"], "1 row later"),
    "two lost in the middle": (lambda lines: [*lines[:50], *lines[52:], "1", "1"], "2 rows later"),
    "rotated": (lambda lines: lines[40:] + lines[:40], "40 rows later"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_shift_is_refused_unless_an_index_confirms_it(score, kind, fault):
    (damage, message), (golds, outputs) = FAULTS[fault], make_task(kind)
    if kind == "text":  # Headlines are never exactly right.
        outputs = [" ".join(["new", *output.split()[3:]]) for output in outputs]
    lines = damage(outputs)
    assert f"fit the gold {message}" in score(lines, status=2)
    right = sum(line == gold for line, gold in zip(lines, golds, strict=True))
    indexed = [{"index": row, "output": line} for row, line in enumerate(lines)]
    assert toolkit.score("own", indexed).metrics["accuracy"].value == pytest.approx(100 * right / ROWS)


def test_the_message_names_the_line_where_a_shift_starts(score):
    _, outputs = make_task()
    assert "p.txt, line 101: the rows look shifted" in score([*outputs[:100], *outputs[101:], ""], status=2)


def test_a_title_shows_even_in_a_few_rows(score):
    make_task(golds=list("23456789"))
    assert "shifted" in score(["My results", "2", "", "4", "5", "0", "7", "0"], status=2)


@pytest.mark.parametrize("kind", ["numeral", "text"])
def test_sorted_answers_are_refused(score, kind):
    assert "the rows look shuffled" in score(sorted(make_task(kind)[1]), status=2)


@pytest.mark.parametrize(
    ("kind", "golds"),
    [*((kind, None) for kind in KINDS), ("label", LABELS * 40), ("label", sorted(LABELS * 40))],
    ids=[*KINDS, "labels in turn", "sorted labels"],
)
def test_weak_systems_are_scored(kind, golds):
    (golds, _), draw = make_task(kind, golds), random.Random(2)
    systems = [[golds[0]] * ROWS, *([KINDS[kind][1](draw) for _ in golds] for _ in range(5))]
    if kind == "label":
        systems.append([LABELS[LABELS.index(gold) - 1] for gold in golds])
    for outputs in systems:
        right = sum(output == gold for output, gold in zip(outputs, golds, strict=True))
        assert toolkit.score("own", outputs).metrics["accuracy"].value == pytest.approx(100 * right / ROWS)


def test_one_folds_predictions_are_not_another_folds(cli, score):
    _, outputs = make_task(data="folds: 2")
    first = toolkit.score("own", outputs[:60], fold=1).folder / "predictions.jsonl"
    command = ["score", "--task", "own", "--predictions", first, "--fold"]
    cli(*command, 1)
    assert "those of fold 1" in cli(*command, 2, status=2).err
    assert "60 rows earlier" in score(outputs[:60], "--fold", 2, status=2)
    copied = [{"text": f"question {row}", "pred": "1"} for row in range(60)]
    assert "that of row 0, not row 60" in score(copied, "--fold", 2, status=2)
    local = [{"index": row, "text": f"question {60 + row}", "pred": outputs[60 + row]} for row in range(60)]
    assert score(shuffled(local), "--fold", 2) == 90


@pytest.mark.parametrize(
    ("task", "file", "metric"),
    [
        ("numhg_reasoning", "numhg/clulab_reasoning_dev.txt", "accuracy"),
        ("numhg_headline", "numhg/clulab_headline_dev.txt", "rouge"),
        ("entailmentbank_task2", "entailmentbank/entailmentwriter/task2_T5_11B_test.tsv", "steps"),
    ],
)
def test_a_real_file_that_lost_a_line_is_refused(cli, corpus, task, file, metric):
    lines = (corpus / "predictions" / file).read_text().removesuffix("\n").split("\n")
    lines.append(lines.pop(len(lines) // 2))
    options = ["--task", task, "--metric", metric, "--data-dir", corpus / "data"]
    assert (
        "1 row later"
        in cli("score", *options, "--predictions", write("p.txt", "\n".join(lines)), status=2).err
    )


@pytest.mark.parametrize(
    ("row", "options"),
    [
        (lambda text: {"output": [text]}, []),
        (lambda text: {"output": str([text])}, []),
        (lambda text: {"resps": [[text]], "target": "7"}, ["--column", "resps"]),
        (lambda text: {"choices": [{"text": "7"}, {"text": text}]}, ["--column", "choices.1.text"]),
        (lambda text: {"turns": ["7", text]}, ["--column", "turns.-1"]),
        (lambda text: json.dumps([text]), []),
    ],
)
def test_an_output_inside_a_list_or_an_object_is_read(score, row, options):
    assert score([*map(row, make_task()[1])], *options) == 90


def test_several_outputs_in_a_cell_are_the_rows_samples(cli):
    rows = [json.dumps({"output": str(["0", gold])}) for gold in make_task()[0]]
    Path("p.jsonl").write_text("\n".join(rows))
    metrics = cli("score", "--task", "own", "--predictions", "p.jsonl", "--json").json["metrics"]
    assert (metrics["accuracy"]["value"], metrics["pass_at_2"]["value"]) == (50, 100)


def test_a_runs_predictions_suit_corrected_gold_but_not_other_rows(cli):
    golds, outputs = make_task()
    command = [
        "score",
        "--task",
        "own",
        "--predictions",
        toolkit.score("own", outputs).folder / "predictions.jsonl",
    ]
    make_task(golds=["0", *golds[1:]])
    assert cli(*command, "--json").json["metrics"]["accuracy"]["value"] == pytest.approx(100 * 107 / ROWS)
    make_task(text=[f"another question {row}" for row in range(ROWS)])
    assert "answers other rows" in cli(*command, status=2).err


def test_a_copy_of_the_gold_with_a_gap_is_still_one(score):
    golds, _ = make_task()
    assert "in nearly every row" in score([{"answer": gold} for gold in [None, *golds[1:]]], status=2)
