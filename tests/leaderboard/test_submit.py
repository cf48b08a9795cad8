import json
from pathlib import Path

import pytest

import toolkit
from tests.boards import ROWS, edit_json
from toolkit.core.redaction import public_command
from toolkit.leaderboard.provenance import describe
from toolkit.runs.writer import RunWriter


def published(folder):
    return "".join(file.read_text() for file in folder.iterdir())


def test_a_submission_holds_outputs_and_provenance_but_no_data_or_paths(cli, workshop, tmp_path):
    template = "prompt.template=Secret wording {{ news }}"
    options = {"data_dir": workshop.data, "out": tmp_path / "run", "sets": [template]}
    run = toolkit.evaluate("numhg_reasoning", lambda prompt: "1007", **options)
    folder = Path(cli("submit", run.folder, "--name", "My model", "--training-data", "None").out.strip())
    assert folder == Path("leaderboard/submissions/numhg_reasoning/dev/my-model")
    outputs = [json.loads(line) for line in (folder / "outputs.jsonl").read_text().splitlines()]
    assert outputs == [{"index": index, "output": "1007"} for index in range(ROWS)]
    record = json.loads((folder / "submission.json").read_text())
    assert record["scores"]["accuracy"]["value"] == 0.5
    assert record["provenance"]["training_data"] == "None" and record["provenance"]["versions"]["toolkit"]
    assert not any(text in published(folder) for text in ["elicans", "Secret", str(tmp_path), tmp_path.name])


def test_a_run_that_is_still_being_scored_is_not_called_damaged(cli, workshop, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(RunWriter, "save_scores", interrupt)
    with pytest.raises(KeyboardInterrupt):
        toolkit.evaluate("numhg_reasoning", lambda prompt: "1", data_dir=workshop.data, out=tmp_path / "run")
    result = cli("submit", tmp_path / "run", "--name", "Early", "--training-data", "None", status=3)
    assert "has no scores yet" in result.err


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("--predictions '/home/ann/my runs/p.txt' --out /tmp/x", "--predictions p.txt"),
        (r"--model 'C:\Users\ann\best' --data-dir data", "--model best"),
        ("--model private/dir/m.yaml --task ../t.yaml", "--model m.yaml --task t.yaml"),
        ("--model hf:google/flan-t5-small", "--model hf:google/flan-t5-small"),
        ("--set adapter=/home/ann/lora --set weights=org/name", "--set adapter=lora --set weights=org/name"),
        (
            "--set base_url=http://inner.example/v1 --set request.user=ann",
            "--set base_url=... --set request.user=...",
        ),
        ("--set prompt.demonstrations.k=3", "--set prompt.demonstrations.k=3"),
        ("--set 'recipe.row_weight={{ size / 2 }}'", "--set 'recipe.row_weight={{ size / 2 }}'"),
    ],
)
def test_the_command_is_made_public(given, kept):
    assert public_command(f"toolkit eval {given}") == f"toolkit eval {kept}"


def test_the_training_budget_and_precision_are_shown(workshop):
    part = {
        "model": "tuned",
        "base": "/home/ann/base",
        "task": "numhg_reasoning",
        "variant": "answer",
        "fold": None,
    }
    part |= {"precision": "bfloat16", "data_fingerprint": "f", "rows": 80, "budget": "80 rows, 2 epochs"}
    model = {"provers": [{"model": {"dtype": "float32", "server": "http://inner.example/v1"}}]}
    run = workshop.run("run", range(9))
    edit_json(run / "run.json", lambda record: record.update(training=[part], model=model))
    text = published(toolkit.submit(run, "tuned"))
    (row,) = toolkit.load_leaderboard(leaderboard="leaderboard").rows
    assert (row.precision, row.training) == ("float32", "80 rows, 2 epochs")
    assert "/home" not in text and "inner.example" not in text


def test_trial_runs_are_refused(cli, workshop):
    workshop.copy_sample("qnli_rte", times=5)
    for cause, task, options in [
        ("limited to the first 5", "numhg_reasoning", {"limit": 5}),
        ("sample split", "numhg_reasoning", {"split": "sample"}),
        ("only fold 2", "qnli_rte", {"fold": 2}),
    ]:
        run = toolkit.evaluate(task, lambda prompt: "1", **options)
        assert cause in cli("submit", run.folder, "--name", "trial", status=2).err
    assert not Path("leaderboard").exists()


def test_contaminated_and_incomplete_runs_are_refused(cli, workshop):
    run = workshop.run("run")
    edit_json(run / "run.json", lambda record: record.update(overlap={"rows": 9, "contaminated": True}))
    assert "contaminated" in cli("submit", run, "--name", "x", status=2).err
    edit_json(run / "run.json", lambda record: record.update(complete=False))
    assert "incomplete" in cli("submit", run, "--name", "x", status=3).err


def test_a_different_submission_is_replaced_only_by_force(cli, workshop):
    folder = workshop.submit("first")
    before = published(folder)
    cli("submit", "runs/first", "--name", "first")
    assert "--force" in cli("submit", workshop.run("other", {1}), "--name", "First", status=2).err
    assert published(folder) == before
    cli("submit", "runs/other", "--name", "First", "--force")
    assert published(folder) != before


@pytest.mark.parametrize("name", ["../../escape", "/abs", "..", "模型", "=1+1"])
def test_any_name_stays_inside_the_leaderboard(workshop, name):
    folder = toolkit.submit(workshop.run("run"), name).resolve()
    assert folder.parent == Path("leaderboard/submissions/numhg_reasoning/dev").resolve()


def test_reading_settings_travel_but_patterns_do_not(cli, workshop):
    sets = ["answer.marker=So", "answer.calculator=true"]
    run = workshop.run("steps", range(ROWS), output="«1000+3=9» So 9. Not 1", sets=sets)
    toolkit.submit(run, "steps")
    (outcome,) = toolkit.verify_leaderboard().values()
    assert outcome.recomputed["accuracy"].value == 0.5
    run = workshop.run("pattern", sets=[r"answer.pattern=\d+"])
    assert "answer.pattern" in cli("submit", run, "--name", "pattern", status=2).err


def test_a_users_metric_is_left_out(cli, workshop):
    Path("mine.py").write_text("def length(answer, gold):\n    return len(answer) / 10\n")
    Path("mine.yaml").write_text("implementation: mine.py:length\n")
    outcome = cli("submit", workshop.run("run", metrics=["accuracy", "mine.yaml"]), "--name", "x")
    assert "Left out" in outcome.err
    scores = json.loads(Path(outcome.out.strip(), "submission.json").read_text())["scores"]
    assert all(key.startswith("accuracy") for key in scores)


def test_retrieved_facts_become_corpus_indices(workshop):
    gold = workshop.copy_sample("entailmentbank_retrieval")[0].splitlines()
    facts = "\n".join([gold[0], f"The {gold[1].upper()}!", "a text from nowhere"])
    folder = workshop.submit("finder", {0}, task="entailmentbank_retrieval", output=facts)
    first = json.loads((folder / "outputs.jsonl").read_text().splitlines()[0])
    assert [type(fact) for fact in first["facts"]] == [int, int, str]
    assert not any(text in published(folder) for text in [*gold, "nowhere"])
    (outcome,) = toolkit.verify_leaderboard().values()
    assert outcome.recomputed == toolkit.load_run("runs/finder").metrics
    assert "1 of its facts are not in the corpus." in outcome.flags


def test_real_proofs_from_lower_cased_retrieved_facts(corpus):
    retrieved = (corpus / "predictions/entailmentbank/retrieval/dragon_test_contexts.jsonl").read_text()
    options = {"data_dir": corpus / "data"}
    Path("facts.jsonl").write_text(retrieved)
    contexts = [
        each.context
        for each in toolkit.score("entailmentbank_retrieval", "facts.jsonl", **options).predictions()
    ]
    ids = [
        json.loads(line)["id"]
        for line in (corpus / "data/entailmentbank/task_3/test.jsonl").read_text().splitlines()
    ]
    lines = [
        {
            "id": row_id,
            "slots": {"proof": "sent1 & sent2 & sent3 -> hypothesis;"},
            "worldtree_provenance": {name: {"original_text": text.lower()} for name, text in context.items()},
        }
        for row_id, context in zip(ids, contexts, strict=True)
    ]
    Path("proofs.jsonl").write_text("\n".join(map(json.dumps, lines)))
    run = toolkit.score("entailmentbank_task3", "proofs.jsonl", metrics=["leaves", "steps"], **options)
    folder = toolkit.submit(run, "top three")
    (outcome,) = toolkit.verify_leaderboard(**options).values()
    assert outcome.recomputed == run.metrics and run.metrics["leaves_f1"].value > 20 and not outcome.flags
    assert '{"lower":' in published(folder) and "northern hemisphere" not in published(folder)


def test_only_the_decoding_settings_that_were_used_are_published(workshop):
    sets = ["generation.max_new_tokens=7"]
    run = toolkit.evaluate("numhg_reasoning", lambda prompt: "1", data_dir=workshop.data, sets=sets)

    def settings(**spec):
        record = run.record.model_copy(update={"model_spec": {"name": "own", **spec}})
        return describe(record, "", "", "").settings

    assert settings(kind="openai", generation={"max_new_tokens": 512})["generation"]["max_new_tokens"] == 7
    assert settings(kind="proof_system") == {}
