import json

import numpy as np
import pytest

from toolkit.core.records import Runtime
from toolkit.data.examples import training_examples
from toolkit.entailment.retrieval.ranker.candidates import Query, find_candidates
from toolkit.entailment.retrieval.ranker.index import Index, Space, TrainingTree
from toolkit.entailment.retrieval.ranker.set_features import set_features
from toolkit.entailment.retrieval.retriever import FactRetriever
from toolkit.specs.lookup import load_model, load_task

SAMPLE = ("--task", "entailmentbank_retrieval", "--split", "sample")


@pytest.fixture
def tiny(make_encoder, tmp_path):
    """A registered retriever over a random encoder."""

    def write(parent):
        weights = make_encoder(tmp_path / "base")
        (file := tmp_path / "tiny.yaml").write_text(f"extends: {parent}\nencoder: {{weights: {weights}}}")
        return file

    return write


def recall_on_training_rows(spec, k):
    rows = training_examples(load_task("entailmentbank_retrieval"), "sample")
    found = FactRetriever(spec, "sample", Runtime()).retrieve([row.fields["hypothesis"] for row in rows])
    leaves = [set(row.fields["context"].values()) for row in rows]
    return np.mean(
        [len(gold & set(facts[:k])) / len(gold) for gold, facts in zip(leaves, found, strict=True)]
    )


def test_an_untrained_retriever_says_how_to_train_it(cli):
    message = cli("eval", *SAMPLE, "--model", "tree-retriever", status=2).err
    assert "toolkit train --task entailmentbank_retrieval --model tree-retriever" in message


def test_what_cannot_be_trained_is_refused(cli):
    assert "nothing to train" in cli("train", *SAMPLE, "--model", "bm25", status=2).err
    assert "at least 2" in cli("train", *SAMPLE, "--model", "tree-retriever", "--limit", 1, status=2).err
    other_task = ("--task", "entailmentbank_task1", "--split", "sample", "--model", "tree-retriever")
    assert "--task entailmentbank_retrieval" in cli("train", *other_task, status=2).err


def test_fine_tuning_draws_leaves_towards_their_hypothesis(cli, tiny):
    file = tiny("all-MiniLM-L6-v2-ft")
    recipe = ("--set", "recipe.epochs=60", "--set", "recipe.learning_rate=0.02")
    cli("train", *SAMPLE, "--model", file, *recipe)
    spec = load_model(file)
    untrained = spec.model_copy(update={"recipes": {}})
    assert recall_on_training_rows(untrained, 5) < 0.7 < 0.9 < recall_on_training_rows(spec, 5)


def test_a_ranker_is_trained_exported_and_used(cli, retrieve, tiny, facts, tmp_path, monkeypatch):
    file, out = tiny("tree-retriever"), tmp_path / "exported"
    cli("train", *SAMPLE, "--model", file, "--out", out)
    found = retrieve(file)
    assert all(len(set(each) & set(facts)) == 25 for each in found.values())
    # The encoder is random, so this is the ranker's doing.
    assert "things made of metal conduct heat" in found["a steel spoon conducts heat"][:5]
    assert {path.suffix for path in out.rglob("*.*")} == {".json", ".safetensors"}

    retriever = FactRetriever(load_model(file), "sample", Runtime())
    assert retriever.retrieve(list(found)[::-1]) == list(found.values())[::-1]
    with np.errstate(invalid="raise", divide="raise"):
        assert [len(each) for each in retriever.retrieve(["", "数字", "iron " * 5000])] == [25] * 3

    monkeypatch.setenv("TOOLKIT_HOME", str(tmp_path / "elsewhere"))
    assert retrieve(file, f"trained={out}") == found
    exported = ("eval", *SAMPLE, "--model", file, "--set", f"model.trained={out}")
    assert "Train it again" in cli(*exported, "--set", f"model.encoder.weights={tmp_path}", status=2).err
    (out / "ranker.json").write_text(json.dumps({"format_version": 2}))
    assert "another version" in cli(*exported, status=2).err


def test_a_training_rows_features_know_nothing_of_its_own_leaves(facts):
    chance = np.random.default_rng(0)
    vectors = chance.normal(size=(len(facts) + 2, 8))
    space = Space(*np.split(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), [len(facts)]))
    logits = chance.normal(size=len(facts))

    def features(leaves, tree):
        other = TrainingTree(hypothesis="a steel nail conducts heat", leaves=facts[1:3])
        index = Index(facts, [TrainingTree(hypothesis="a spoon conducts heat", leaves=leaves), other])
        query = Query("a spoon conducts heat", space.hypotheses[0], space.hypotheses[0], tree)
        return set_features(find_candidates(index, space, space, query), logits, space, space)

    assert np.array_equal(features(facts[:3], tree=0), features(facts[8:12], tree=0))
    assert not np.array_equal(features(facts[:3], tree=None), features(facts[8:12], tree=None))


def test_of_facts_that_are_spelt_alike_the_ranker_keeps_the_gold_spelling():
    corpus = [
        "heat; warmth rises",
        "heat / warmth rises",
        "The Sun is a star.",
        "sun is a star",
        "ice is cold",
    ]
    index = Index(corpus, [TrainingTree(hypothesis="it shines", leaves=["sun is a star"])])
    assert index.facts == ["heat / warmth rises", "sun is a star", "ice is cold"]
