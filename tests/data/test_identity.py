"""What makes two rows the same item, and values in YAML that are meant as text."""

import hashlib

import pytest

import toolkit
from tests.files import REVIEWS, review_task, write, write_jsonl
from toolkit.data.examples import load_dataset
from toolkit.specs.lookup import load_task
from toolkit.training.overlap import measure_overlap
from toolkit.training.record import TrainedRecord


def same_texts_under_other_ids(template):
    for split in ("train", "test"):
        rows = [{"id": f"{split}{n}", "text": text, "verdict": y} for n, (text, y) in enumerate(REVIEWS)]
        write_jsonl(f"tasks/{split}.jsonl", [row | {"doc": row} for row in rows])
    spec = f"""
        data: {{splits: {{train: train.jsonl, test: test.jsonl}}}}
        prompt: {{template: "{template}", demonstrations: {{k: 3}}}}
        answer: {{gold: "{{{{ verdict }}}}", labels: [good, bad]}}
        """
    return load_task(write("tasks/own.yaml", spec))


def overlap(task, keys):
    return measure_overlap([TrainedRecord.model_construct(example_keys=keys)], task, load_dataset(task), None)


@pytest.mark.parametrize("template", ["{{ text }}", "{{ Text.strip() }}", "{{ doc.text | trim }}"])
def test_a_row_under_another_id_is_the_same_item(template):
    task = same_texts_under_other_ids(template)
    prompts = [each.prompt for each in toolkit.evaluate("own", lambda prompt: "good").predictions()]
    assert [prompt.count(text) for prompt, (text, _) in zip(prompts, REVIEWS, strict=True)] == [1] * 4
    assert overlap(task, [example.key for example in load_dataset(task, "train").examples]) == (4, True)


def test_training_under_a_prompt_that_showed_other_fields_still_contaminates():
    keys = [each.key for each in load_dataset(same_texts_under_other_ids("{{ text }}"), "train").examples]
    assert overlap(same_texts_under_other_ids("{{ id }}: {{ text }}"), keys) == (4, True)


def test_a_record_with_keys_of_all_fields_still_contaminates():
    """As release 0.1.0 wrote them."""
    task = load_task(review_task())
    keys = [hashlib.sha256(b"'neveragain|bad'").hexdigest()[:16]]
    assert overlap(task, keys) == (1, True)
    assert overlap(task, ["0" * 16]) == (0, False)


LABELS = ["1e3", "1_000", "0.00001", "True", "null", "12"]


@pytest.mark.parametrize("is_set", [False, True])
def test_labels_stay_as_written(cli, is_set):
    listed = f"[{', '.join(LABELS)}]"
    write_jsonl("n.jsonl", [{"n": label} for label in LABELS])
    labels = "[a]" if is_set else listed
    write("n.yaml", f"data: {{splits: {{test: n.jsonl}}}}\nanswer: {{gold: '{{{{ n }}}}', labels: {labels}}}")
    options = ["--protocol", "official", "--json", *["--set", f"answer.labels={listed}"] * is_set]
    result = cli(
        "score", "--task", "n.yaml", "--predictions", write("p.txt", "\n".join(LABELS)), *options
    ).json
    assert result["metrics"]["accuracy"]["value"] == 100


def test_any_key_that_takes_text_gets_it_as_written():
    review_task(extra="generation: {stop: [1e3], temperature: 1e-1}\nvariants: {true: {}, 1e3: {}}")
    rows = "prompt.demonstrations.rows=[{text: 1_000, verdict: good}]"
    sets = [rows, "prompt.demonstrations.k=1", "prompt.instruction=1e5", "answer.marker=---"]
    run = toolkit.evaluate("reviews", lambda prompt: "good", variant="true", sets=sets)
    task = run.task()
    assert (task.generation.stop, task.generation.temperature, task.answer.marker) == (("1e3",), 0.1, "---")
    assert task.prompt.demonstrations.rows[0]["text"] == "1_000"
    assert run.predictions()[0].prompt.startswith("1e5\n\nReview: 1_000 ")


@pytest.mark.parametrize("line", ["  marker: ####", "  marker: Case #{{ n }}"])
def test_text_that_yaml_takes_for_a_comment_is_refused(cli, line):
    task = review_task()
    task.write_text(task.read_text() + line)
    assert "line 9: '#' starts a comment" in cli("validate", "reviews", status=2).err
