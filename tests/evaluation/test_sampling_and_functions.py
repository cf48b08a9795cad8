"""`--samples`, and functions as models."""

import pytest

import toolkit
from tests.files import REVIEWS, read_jsonl, review_task
from toolkit import FunctionModel

T5 = "eval", "--task", "numhg_reasoning", "--model", "flan-t5-small", "--split", "sample", "--limit", 3


def test_samples_of_a_local_model_are_kept_and_resumed(cli, tmp_path):
    result = cli(*T5, "--samples", 3, "--out", "run", "--json").json
    assert {"accuracy", "maj_at_3", "pass_at_3"} <= result["metrics"].keys() and result["samples"] == 3
    rows, run = read_jsonl("run/predictions.jsonl"), toolkit.load_run("run")
    assert all(len(row["samples"]) == 3 and row["samples"][0] == row["output"] for row in rows)
    assert any(len(set(row["samples"])) > 1 for row in rows)
    assert run.task().generation.temperature == 0.7 and "--samples 3" in run.record.command

    file = tmp_path / "run/predictions.jsonl"
    file.write_bytes(file.read_bytes().splitlines(keepends=True)[0])
    assert "1 of 3 predictions are saved" in cli(*T5, "--samples", 3, "--out", "run").err
    assert read_jsonl(file) == rows


def test_beams_are_kept_in_the_same_way(cli):
    beams = "--set", "generation.num_beams=3", "--set", "generation.num_return_sequences=3"
    assert "pass_at_3" in cli(*T5, *beams, "--out", "run").out
    assert all(len(set(row["samples"])) > 1 for row in read_jsonl("run/predictions.jsonl"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"samples": 0}, "from 1 to 1,024"),
        ({"samples": 3, "sets": ["generation.temperature=0"]}, "all would be equal"),
        ({"samples": 3, "sets": ["generation.num_beams=2"]}, "only 2 beams"),
        ({"samples": 3, "sets": ["generation.num_beams=3"]}, "no beams"),
        ({"samples": 3, "sets": ["answer.choose=likelihood"]}, "one answer"),
    ],
)
def test_samples_that_cannot_be_had(options, cause):
    with pytest.raises(toolkit.InputError, match=cause):
        toolkit.evaluate(review_task(), lambda prompt: "good", **options)


def test_a_batch_of_chat_messages_with_the_settings():
    calls = []

    def generate(prompts, generation, seeds):
        calls.append((prompts, generation, seeds))
        return ["good"] * len(prompts)

    run = toolkit.evaluate(review_task(), FunctionModel(generate, batch_size=5, chat=True), samples=3)
    assert [len(prompts) for prompts, _, _ in calls] == [5, 5, 2]
    (system, user), generation = calls[0][0][0], calls[0][1]
    assert "good, bad" in system["content"] and user["role"] == "user" and REVIEWS[0][0] in user["content"]
    assert (generation.temperature, generation.num_return_sequences) == (0.7, 1)
    assert len({seed for _, _, seeds in calls for seed in seeds}) == 12
    assert run.record.system == "generate" and run.metrics["maj_at_3"].value == 50


def test_samples_replace_a_tasks_beams():
    model = FunctionModel(lambda prompt, generation: f"{generation.num_beams} {generation.temperature}")
    options = {"split": "sample", "metrics": ["numerals"], "sets": ["generation.temperature=1"]}
    assert (
        toolkit.evaluate("numhg_headline", model, samples=2, **options).predictions()[0].outputs
        == ["1 1.0"] * 2
    )


def test_a_function_with_a_version_resumes():
    seen = []

    def generate(prompts):
        seen.extend(prompts)
        if len(seen) == 4:
            raise ConnectionError
        return ["good"] * len(prompts)

    def run(version):
        return toolkit.evaluate(
            review_task(), FunctionModel(generate, name="mine", version=version, batch_size=2)
        )

    with pytest.raises(ConnectionError):
        run("1")
    assert run("1").folder == run("1").folder and len(seen) == 6
    assert run("2").record.model["version"] == "2" and len(seen) == 10


def test_stops_cut_a_functions_answer_and_spare_its_thinking():
    def model(prompt, seed="its own"):
        return f"<think>{seed}; bad?</think>good; bad"

    run = toolkit.evaluate(review_task(), model, sets={"generation.stop": [";"]})
    assert run.predictions()[0].output == "<think>its own; bad?</think>good"


@pytest.mark.parametrize(
    ("result", "cause"),
    [("good", "must return a list"), (["good"], "1 outputs for 4"), ([1] * 4, "return text")],
)
def test_a_batch_needs_a_text_for_each_prompt(result, cause):
    with pytest.raises(toolkit.InputError, match=cause):
        toolkit.evaluate(review_task(), FunctionModel(lambda prompts: result, batch_size=4))


def test_check_evaluates_with_samples():
    task = review_task()
    baseline = toolkit.score(task, [[verdict] * 3 for _, verdict in REVIEWS])
    verdict = toolkit.check(
        task=task, model=lambda prompt: "good", baseline=baseline, samples=3, metrics=["maj_at_3"]
    )
    assert not verdict.passed and verdict.comparisons[0].changes["maj_at_3"].delta == -50
