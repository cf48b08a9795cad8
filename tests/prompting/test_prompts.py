import json
import random

import pytest

import toolkit
from tests.files import read_jsonl, write
from toolkit.core.records import Runtime
from toolkit.prompting.demonstrations import similarity_order


def prompts(task, seed=1, variant=None, **changes):
    sets = {f"prompt.demonstrations.{key}": value for key, value in changes.items()}
    run = toolkit.evaluate(task, lambda prompt: "", split="sample", seed=seed, variant=variant, sets=sets)
    return [prediction.prompt for prediction in run.predictions()]


def test_random_demonstrations_follow_the_seed():
    first = prompts("numhg_reasoning", k=2, select="random")
    assert all(prompt.count("Headline:") == 3 for prompt in first)
    assert first == prompts("numhg_reasoning", k=2, select="random")
    assert first != prompts("numhg_reasoning", seed=2, k=2, select="random")


def test_the_most_similar_row_is_shown():
    shown = prompts(
        "numhg_reasoning", k=1, select="similar", by="news", encoder="sentence-transformers/all-MiniLM-L6-v2"
    )
    assert "whales stranded" in shown[0]  # cosine 0.35 with the ship in a storm; the next best has 0.28


def test_the_models_precision_does_not_change_which_rows_are_similar():
    texts = [f"The storm closed {count} roads." for count in range(100)]

    def order(dtype):
        orders = similarity_order(texts, "sentence-transformers/all-MiniLM-L6-v2", Runtime(dtype=dtype))
        return [list(each) for each in orders(texts[:5])]

    assert order("bfloat16") == order("float32")


@pytest.mark.parametrize("select", ["fixed", "random", "similar"])
def test_an_item_is_never_its_own_demonstration(select):
    task = write(
        "t.yaml", "extends: numhg_reasoning\ndata: {splits: {sample_train: samples/numhg_reasoning.jsonl}}"
    )
    for prompt in prompts(task, k=7, select=select, encoder="sentence-transformers/all-MiniLM-L6-v2"):
        headlines = [line for line in prompt.splitlines() if line.startswith("Headline:")]
        assert len(set(headlines)) == len(headlines) == 8


def test_digit_notation_changes_the_query_and_not_the_demonstrations():
    prompt = prompts("qnli_awp", variant="digits_demonstrations")[0]
    assert "has 3 0 apple trees" in prompt
    assert "140 adults" in prompt


def test_a_long_prompt_loses_demonstrations_then_its_article_and_is_counted(cli):
    command = ["eval", "--task", "numhg_headline", "--model", "flan-t5-small", "--split", "sample"]
    command += ["--limit", 2, "--metric", "rouge"]
    command += ["--set", "prompt.demonstrations.k=2", "--set", "generation.max_new_tokens=2"]
    for limit, articles in ((110, 2), (34, 1)):
        counts = cli(*command, "--set", f"prompt.max_tokens={limit}", "--out", limit, "--json").json["counts"]
        assert (counts["cut_prompts"], counts["capped_outputs"]) == (2, 2)
        first = read_jsonl(f"{limit}/predictions.jsonl")[0]
        assert first["counts"]["prompt_tokens"] <= limit
        assert first["prompt"].startswith("Write a short headline") and first["prompt"].endswith("Headline:")
        assert first["prompt"].count("Article:") == articles
    assert "even without its 'news'" in cli(*command, "--set", "prompt.max_tokens=5", status=2).err


@pytest.mark.parametrize("task", ["qnli_rte", "qqa"])
def test_a_label_chosen_by_likelihood_is_always_readable(cli, task):
    command = ["eval", "--task", task, "--model", "t5-small", "--split", "sample", "--json"]
    assert cli(*command, "--set", "answer.choose=likelihood").json["counts"]["unreadable_answers"] == 0


@pytest.mark.parametrize(("task", "column"), [("qp_comment", "comment"), ("qp_headline", "title")])
@pytest.mark.parametrize(("variant", "rows"), [("instruction", 60_000), ("digits_demonstrations", 500)])
def test_no_qp_prompt_holds_its_answer(task, column, variant, rows):
    generator = random.Random(0)
    numbers = [str(generator.randrange(10 ** generator.randrange(1, 8))) for _ in range(rows)]
    content = [
        {"id": row, "number": int(number), "offset": 12, "length": len(number), "magnitude": len(number)}
        | {"masked": "<ABC.N> buys [Num] lots", f"{column}_char": "<ABC.N> buys [Num] lots"}
        | {column: f"<ABC.N> buys {number} lots"}
        for row, number in enumerate(numbers)
    ]
    write(f"data/quantitative101/QP/Numeracy600K_{task[3:]}_test.json", json.dumps(content))
    run = toolkit.evaluate(task, lambda prompt: "3", variant=variant, data_dir="data")
    (prompt,) = {prediction.prompt for prediction in run.predictions()}
    assert prompt.endswith("<ABC.N> buys [Num] lots\nMagnitude:")
    assert run.metrics["micro_f1"].value == pytest.approx(
        100 * sum(len(each) == 3 for each in numbers) / rows
    )
