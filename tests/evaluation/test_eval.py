import json
from pathlib import Path

import pytest

import toolkit
from tests.files import read_jsonl, review_task, write

QUANTITATIVE = [
    "qp_comment",
    "qp_headline",
    "qnli_rte",
    "qnli_awp",
    "qnli_news",
    "qnli_reddit",
    "qnli_stress",
    "qqa",
]
OTHERS = {
    "numhg_reasoning": ["flan-t5-small"],
    "numhg_headline": ["flan-t5-small", "--metric", "rouge", "--metric", "numerals"],
    "nquad": ["smollm2-135m-instruct", "--set", "prompt.max_tokens=400"],
    **{
        f"entailmentbank_task{n}": ["flan-t5-small", "--metric", "steps", "--metric", "validity"]
        for n in (1, 2, 3)
    },
}
SAMPLE = ["eval", "--task", "numhg_reasoning", "--model", "flan-t5-small", "--split", "sample"]


def test_a_run_has_its_scores_and_provenance(cli):
    result = cli(*SAMPLE, "--out", "run", "--json").json
    predictions, run = read_jsonl("run/predictions.jsonl"), toolkit.load_run("run")
    assert [prediction["index"] for prediction in predictions] == list(range(8))
    assert "46 containers" in predictions[0]["prompt"]
    accuracy = result["metrics"]["accuracy"]
    assert 0 < accuracy["low"] < accuracy["value"] == run.metrics["accuracy"].value < accuracy["high"]
    assert result["timing"].keys() == {"load_s", "predict_s"}
    assert run.record.versions["transformers"] and run.record.scores.signatures["accuracy"]
    assert (
        toolkit.evaluate("numhg_reasoning", "flan-t5-small", split="sample").predictions()
        == run.predictions()
    )


def test_the_table_shows_intervals_and_counts(cli):
    out = cli(*SAMPLE, "--limit", 5).out
    for text in (
        "limited to 5 of 8 rows",
        "accuracy_complex",
        "95% interval",
        "cut prompts: 0",
        "unreadable answers",
    ):
        assert text in out


def run_briefly(cli, task, *more):
    model = OTHERS.get(task, ["flan-t5-small"])
    command = "eval", "--task", task, "--model", *model, "--limit", 2, "--set", "generation.max_new_tokens=6"
    result = cli(*command, *more, "--json").json
    assert result["n"] == 2
    assert toolkit.load_run(result["folder"]).record.main_metric in result["metrics"]


@pytest.mark.parametrize("task", OTHERS)
def test_every_task_runs_on_its_sample(cli, task):
    run_briefly(cli, task, "--split", "sample")


@pytest.mark.parametrize("task", [*OTHERS, *QUANTITATIVE[2:]])
def test_every_task_runs_on_real_data(cli, corpus, task):
    run_briefly(cli, task, "--data-dir", corpus / "data")


def test_a_group_gives_the_mean_of_all_its_tasks(cli):
    result = cli("eval", "--task", "quantitative101", *SAMPLE[3:], "--out", "runs", "--json").json
    assert [run["task"] for run in result["runs"]] == QUANTITATIVE
    values = [
        run["metrics"]["macro_f1" if run["task"].startswith("qp") else "micro_f1"]["value"]
        for run in result["runs"]
    ]
    assert result["overall"][0]["value"] == pytest.approx(sum(values) / 8)
    assert len(list(Path("runs").glob("*/run.json"))) == 8


def test_a_group_that_lacks_a_task_has_no_overall_score(cli):
    review_task()
    write("tasks/absent.yaml", "extends: reviews\ndata: {splits: {test: absent.csv}}")
    write("tasks/both.yaml", "tasks: [reviews, absent]")
    outcome = cli("eval", "--task", "both", "--model", "flan-t5-small", "--json", status=3)
    assert (len(outcome.json["runs"]), "overall" in outcome.json) == (1, False)
    assert "absent needs absent.csv" in outcome.err


def test_several_models_tasks_and_seeds_give_one_table(cli):
    command = [*SAMPLE, "--task", "qqa", "--model", "t5-small", "--seed", 1, "--seed", 2, "--limit", 2]
    assert len(cli(*command, "--json").json["runs"]) == 8
    table = cli(*command, "--format", "latex").out
    assert table.count(r"$\pm$ 0.00") == 4
    assert r"\shortstack[r]{\strut numhg\_reasoning\\\strut accuracy" in table


def test_a_metric_without_its_model_is_missing_and_the_rest_are_kept(cli):
    write("metrics/absent.yaml", "extends: bertscore\nparameters: {model: ./no-such-folder}")
    write("p.txt", "Ship Loses 46 Containers\n" * 8)
    command = "score", "--task", "numhg_headline", *SAMPLE[-2:], "--predictions", "p.txt", "--out", "run"
    result = cli(*command, "--metric", "absent", "--metric", "rouge", "--json", status=3).json
    assert "no-such-folder" in result["missing"]["absent"]
    assert result["metrics"]["rouge1"]["value"] > 0
    assert json.loads(Path("run/run.json").read_text())["complete"]


def test_a_function_or_a_model_in_memory_can_be_evaluated():
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    review_task()
    assert (
        toolkit.evaluate("reviews", lambda prompt: "Bad!" if "Never" in prompt else "good")
        .metrics["accuracy"]
        .value
        == 75
    )
    name = "google/flan-t5-small"
    in_memory = toolkit.evaluate(
        "reviews", (AutoModelForSeq2SeqLM.from_pretrained(name), AutoTokenizer.from_pretrained(name))
    )
    assert in_memory.predictions() == toolkit.evaluate("reviews", f"hf:{name}").predictions()


def test_the_python_api_names_a_wrong_option():
    with pytest.raises(toolkit.InputError, match="Did you mean 'split'"):
        toolkit.evaluate("qqa", "flan-t5-small", spilt="sample")


@pytest.mark.parametrize("more", [[], ["--set", "recipe.epochs=1"]])
def test_train_is_refused_for_a_pretrained_name(cli, more):
    assert "flan-t5-small is used as it is" in cli(*SAMPLE, "--train", *more, status=2).err
