"""Where a metric would give a wrong number, it gives none."""

import json
import sys

import pytest

from tests.files import write, write_jsonl

GOLD = "sent1 & sent2 -> hypothesis;"


@pytest.fixture
def own(cli):
    """Score outputs on a task of these rows. `metric` is a name, or the content of a metric's file."""

    def run(metric, rows, outputs, *options, kind="text", status=0):
        write_jsonl("tasks/rows.jsonl", [{"number": number, **row} for number, row in enumerate(rows)])
        answer = {"gold": "{{ wanted }}", "type": kind}
        write("tasks/own.yaml", json.dumps({"data": {"splits": {"test": "rows.jsonl"}}, "answer": answer}))
        if isinstance(metric, dict):
            metric = write("metrics/mine.yaml", json.dumps(metric))
        predictions = write("outputs.json", json.dumps(outputs))
        command = "score", "--task", "own", "--predictions", predictions, "--metric", metric, "--json"
        outcome = cli(*command, *options, status=status)
        return outcome.err if status == 2 else outcome.json

    return run


def wanting(*texts):
    return [{"wanted": text} for text in texts]


def test_rouge_does_not_average_over_a_reference_that_it_cannot_read(own):
    texts = ["Oil Up 3%", "Café Shuts", "油價上漲"]
    assert "油價上漲" in own("rouge", wanting(*texts), texts, status=3)["missing"]["rouge"]
    official = own("rouge", wanting(*texts), texts, "--protocol", "official")
    assert official["metrics"]["rouge1"]["value"] == pytest.approx(200 / 3)


@pytest.mark.parametrize("metric", [{"extends": "moverscore"}, {"extends": "bertscore"}])
def test_unknown_tokens_do_not_make_unrelated_texts_alike(own, metric):
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ice", "fire"]
    BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained("metrics/bert")
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(words), **shape)).save_pretrained("metrics/bert")
    more = {"layer": 1, "baseline": [0, 0, 0]} if metric["extends"] == "bertscore" else {}
    metric = metric | {"parameters": {"model": "bert", **more}}
    assert own(metric, wanting("ice", "fire"), ["ice", "ฝนตก"])["metrics"]
    found = own(metric, wanting("ice", "น้ำมัน"), ["ice", "ฝนตก"], status=3)
    assert "most of its tokens are unknown" in found["missing"]["mine"]


@pytest.mark.parametrize("changes", [{"model": "FacebookAI/xlm-roberta-large"}, {"layer": 9}])
def test_bertscore_is_not_rescaled_by_another_models_baseline(own, changes):
    message = own({"extends": "bertscore", "parameters": changes}, wanting("a"), ["a"], status=2)
    assert "parameters: the baseline is that of roberta-large at layer 17" in message


def test_a_result_in_points_is_not_multiplied_unless_the_metric_says_so(own):
    write("metrics/points.py", "def points(answer, gold): return 80 * (answer == gold)")
    metric, rows = {"implementation": "points.py:points"}, wanting("a", "b")
    assert "averages 40, which is no fraction" in own(metric, rows, ["a", "c"], status=3)["missing"]["mine"]
    for scale in (1, 100):
        assert own(metric | {"scale": scale}, rows, ["a", "c"])["metrics"]["mine"]["value"] == 40 * scale


def test_scores_from_two_versions_of_a_module_are_not_compared(cli, own, monkeypatch, tmp_path):
    (tmp_path / "installed").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "installed")
    for out, verdict in [("strict", "answer == gold"), ("lenient", "True")]:
        write("installed/house_rules.py", f"def judge(answer, gold): return {verdict}")
        own({"implementation": "house_rules:judge"}, wanting("a", "b"), ["a", "c"], "--out", out)
        del sys.modules["house_rules"]
    assert "signature" in cli("compare", "strict", "lenient", status=2).err


def test_recall_scores_the_output_and_not_the_facts_given_with_the_row(own):
    facts = {"sent1": "ice is cold", "sent2": "fire is hot"}
    rows = [{"wanted": "ice is cold\nfire is hot", "context": facts, "gold_context": facts}]
    assert own("recall", rows, ["ice is cold"], kind="facts")["metrics"]["recall_at_25"]["value"] == 50


@pytest.mark.parametrize("gold", [GOLD.replace("sent", "fact"), GOLD.replace("->", "=>")])
def test_a_gold_proof_that_nothing_can_match_is_not_scored(own, gold):
    rows = [{"wanted": gold, "hypothesis": "ice cools", "context": {"sent1": "a", "sent2": "b"}}]
    assert "has no leaf" in own("leaves", rows, [gold], kind="proof", status=3)["missing"]["leaves"]


def test_the_judge_is_not_given_conclusions_that_it_would_see_as_blank(own):
    rows = [{"wanted": GOLD, "hypothesis": "冰會降溫", "context": {"sent1": "冰", "sent2": "冷"}}]
    found = own("intermediates_jaccard", rows, [GOLD], "--metric", "steps", kind="proof", status=3)
    assert "only Latin script" in found["missing"]["intermediates_jaccard"]
    assert found["metrics"]["steps_f1"]["value"] == 100
