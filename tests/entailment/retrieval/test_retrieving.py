import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkit.backends.encoders import TextEncoder
from toolkit.core.records import Runtime
from toolkit.entailment.retrieval.bm25 import BM25
from toolkit.entailment.retrieval.retriever import FactRetriever
from toolkit.entailment.retrieval.searches import DenseSearch, LexicalSearch
from toolkit.entailment.retrieval.splitting import retrieve_in_parts, split_by_meaning, split_by_words
from toolkit.specs.encoder import Encoder
from toolkit.specs.lookup import load_model

TASK = ("--task", "entailmentbank_retrieval")


class Topics:
    """An encoder that counts the words of each first letter."""

    def encode(self, texts, alone):
        counts = np.array([[sum(w[0] == c for w in text.split()) for c in "abc"] for text in texts]) + 1e-3
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)


def test_bm25_follows_the_okapi_formula():
    index = BM25([["ice", "ice", "melts"], ["rain"], ["sun", "melts"], ["wax", "melts"]])
    rare, common = math.log(3.5 / 1.5), math.log(1.5 / 3.5)
    assert index.scores(["ice", "unseen"]) == pytest.approx([rare * 2 * 2.5 / (2 + 1.5 * 1.375), 0, 0, 0])
    assert index.scores(["melts"])[2] == pytest.approx(0.25 * (4 * rare + common) / 5)
    assert BM25([[], []]).scores(["ice"]).tolist() == [0, 0]


def test_bm25_matches_other_forms_of_a_word(retrieve):
    found = retrieve("bm25")["a steel spoon conducts heat"]
    assert len(found) == 25
    assert set(found[:2]) == {"a steel spoon is made of steel", "things made of metal conduct heat"}
    assert LexicalSearch(["owls", "rocks", "it floats"]).rank("Floating").tolist() == [2, 0, 1]


def test_repeated_facts_tie_in_corpus_order(make_encoder, facts, tmp_path):
    encoder = TextEncoder(Encoder(weights=make_encoder(tmp_path / "e"), pooling="mean"), Runtime())
    ranked = DenseSearch(facts * 3, encoder, encoder).rank(facts[4]).tolist()
    assert ranked[:3] == [4, 4 + len(facts), 4 + 2 * len(facts)]


def test_split_retrieval_is_fifteen_then_five_new_for_each_half(retrieve, make_encoder, tmp_path):
    weights = make_encoder(tmp_path / "e")
    spec = load_model("contriever", {"encoder.weights": weights, "facts": 31})
    for hypothesis, found in retrieve("contriever-split", f"encoder.weights={weights}").items():
        words = hypothesis.split()
        queries = [hypothesis, " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])]
        whole, *halves = FactRetriever(spec, "sample", Runtime()).retrieve(queries)
        expected = whole[:15]
        for half in halves:
            expected += [fact for fact in half if fact not in expected][:5]
        assert found == expected


def test_a_split_by_meaning_falls_between_topics():
    text = "a a a b b b b b c c c c"
    assert split_by_meaning(text, 3, Topics()) == ["a a a", "b b b b b", "c c c c"]
    assert split_by_meaning("a a a a a a b b b", 2, Topics()) == ["a a a a a a", "b b b"]


def test_splitting_by_meaning_at_several_points_runs(retrieve, make_encoder, tmp_path):
    encoder = f"encoder.weights={make_encoder(tmp_path / 'e')}"
    split = retrieve("contriever-split", encoder, "splitting.by=meaning", "splitting.parts=3")
    plain = retrieve("contriever", encoder)
    assert split != plain
    assert all(len(set(found)) == 25 and found[:10] == plain[key][:10] for key, found in split.items())


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(["ant", "bee", "cow"]), max_size=50), st.integers(2, 5))
def test_parts_keep_every_word_and_fill_every_place(words, count):
    text, search = " ".join(words), LexicalSearch(["ant", "bee", "cow", "elk"] * 10)
    for parts in (split_by_words(text, count), split_by_meaning(text, count, Topics())):
        assert " ".join(parts).split() == words
        assert len(set(retrieve_in_parts(search, text, parts, 25, 5))) == 25


@pytest.mark.parametrize(
    ("model", "setting", "cause"),
    [
        ("bm25", "splitting.by=meaning", "needs an encoder"),
        ("bm25", "method=dense", "needs an encoder"),
        ("dragon-split", "splitting.parts=6", "more than the 25 facts"),
        ("contriever", "method=ranker", "needs a recipe"),
        ("contriever", "encoder.weights=./absent", "no such folder"),
        ("tree-retriever", "trained=.", "not a folder that `toolkit train` made"),
    ],
)
def test_mistakes_are_named(cli, model, setting, cause):
    arguments = ("--split", "sample", "--model", model, "--set", f"model.{setting}")
    assert cause in cli("eval", *TASK, *arguments, status=2).err


def test_encoders_of_different_sizes_are_refused(cli, make_encoder, tmp_path):
    small, large = make_encoder(tmp_path / "s"), make_encoder(tmp_path / "l", size=32)
    (spec := tmp_path / "pair.yaml").write_text(
        f"kind: retriever\nencoder: {{weights: {small}, pooling: mean}}\n"
        f"context_encoder: {{weights: {large}, pooling: mean}}"
    )
    assert "16 numbers" in cli("eval", *TASK, "--split", "sample", "--model", spec, status=2).err


@pytest.mark.parametrize(
    ("name", "printed"),
    {
        "simcse": 53.0,
        "simcse_split": 56.9,
        "contriever": 57.0,
        "contriever_split": 58.6,
        "dragon": 60.3,
        "dragon_split": 62.5,
    }.items(),
)
def test_the_authors_contexts_give_table_1(cli, corpus, name, printed):
    file = corpus / f"predictions/entailmentbank/retrieval/{name}_test_contexts.jsonl"
    result = cli("score", *TASK, "--predictions", file, "--data-dir", corpus / "data", "--json").json
    golden = json.loads((corpus / "golden/entailmentbank/recall_at_25.json").read_text())["aggregate"]
    recall = result["metrics"]["recall_at_25"]["value"]
    assert recall == pytest.approx(100 * golden[f"{name}_test"]["seed_paper"]["macro"])
    assert recall == pytest.approx(printed, abs=0.1)


def test_the_official_contexts_give_72(cli, corpus):
    file = corpus / "data/entailmentbank/task_3/test.jsonl"
    result = cli("score", *TASK, "--predictions", file, "--data-dir", corpus / "data", "--json").json
    assert round(result["metrics"]["recall_at_25"]["value"], 1) == 72.0
