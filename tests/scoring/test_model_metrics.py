"""BERTScore, MoverScore and the BLEURT judge, on real networks."""

import shutil
from pathlib import Path

import pytest
import torch
from transformers import BertConfig, BertForSequenceClassification, BertModel, BertTokenizer

from toolkit.core.records import Runtime
from toolkit.data.examples import load_dataset
from toolkit.scoring.metrics import networks
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.lookup import load_task

WORDS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "ice",
    "is",
    "cold",
    "water",
    "cools",
    "fire",
    "hot",
    "!",
]
GOLD = "sent1 & sent2 -> int1: ice is cold water; int1 & sent3 -> hypothesis; "


def tiny_bert(folder, seed=0, kind=BertForSequenceClassification):
    torch.manual_seed(seed)
    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    model = kind(BertConfig(vocab_size=len(WORDS), num_labels=1, initializer_range=0.5, **shape)).eval()
    tokenizer = BertTokenizer(vocab={word: number for number, word in enumerate(WORDS)})
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)

    def rate(reference, candidate):
        return model(
            **tokenizer([reference], [candidate], truncation=True, max_length=512, return_tensors="pt")
        ).logits.item()

    return rate


def metric(name, **parameters):
    Path("own.yaml").write_text(f"extends: {name}\nparameters: {parameters}")
    return "own.yaml"


def texts(rows):
    return [row["reference"] for row in rows], [row["prediction"] for row in rows]


def test_bertscore_equals_the_organisers(score, headline_pairs):
    rows = [row for row in headline_pairs[:100] if "bertscore_roberta_base" in row]
    scores, statistics = score("bertscore_base", *texts(rows), protocol="official")
    for key, part in [("precision", "p"), ("recall", "r"), ("f1", "f1")]:
        expected = [row["bertscore_roberta_base"][part] for row in rows]
        assert statistics.per_example(f"bertscore_base_{key}") / 100 == pytest.approx(expected, abs=1e-4)
    assert ("empty text" in "".join(scores.notes)) == any(not row["prediction"] for row in rows)


@pytest.mark.parametrize("layer", [1, 2])
def test_bertscore_equals_the_bert_score_package(score, layer):
    from bert_score import score as bert_score

    tiny_bert("bert", kind=BertModel)
    BertTokenizer.from_pretrained("bert", model_max_length=512).save_pretrained("bert")
    golds = ["ice is cold", "fire is hot !", "water", "ice cools " * 400, "cold cold water"]
    outputs = ["cold water cools ice", "fire is hot !", "hot steam", "fire " * 600 + "ice", " Ice is "]
    _, statistics = score(metric("bertscore", model="bert", layer=layer, baseline=[0, 0, 0]), golds, outputs)
    # One pair at a time: in a batch, the package lets a token match padding, at a cosine of 0.
    expected = bert_score(outputs, golds, model_type="bert", num_layers=layer, batch_size=1, device="cpu")
    for part, values in zip(("precision", "recall", "f1"), expected, strict=True):
        assert statistics.per_example(f"bertscore_{part}") / 100 == pytest.approx(values.tolist(), abs=1e-5)


def test_bertscore_ignores_a_leading_space(score):
    """The values are the library's, with roberta-base and no leading space."""
    _, statistics = score(
        "bertscore_base",
        ["Harbor Ferry Fare Climbs to $4"] * 3,
        ["Ferry Riders Now Pay $4", " Ferry Riders Now Pay $4", ""],
    )
    assert statistics.per_example("bertscore_base_f1") == pytest.approx([43.161, 43.161, -438.976], abs=0.01)


def test_moverscore_equals_the_organisers(score, headline_pairs):
    rows = headline_pairs
    _, statistics = score("moverscore", *texts(rows), protocol="official")
    assert statistics.per_example("moverscore") / 100 == pytest.approx(
        [row["moverscore"] for row in rows], abs=1e-3
    )


def test_moverscore_gives_a_text_without_words_full_marks_only_officially(score):
    tiny_bert("bert")
    mover, golds, outputs = (
        metric("moverscore", model="bert"),
        ["ice", "fire", "cold water"],
        ["", "!", "hot"],
    )
    scores, statistics = score(mover, golds, outputs)
    _, official = score(mover, golds, outputs, protocol="official")
    ordinary = statistics.per_example("moverscore")[2]
    assert 0 < ordinary < 100
    assert statistics.per_example("moverscore").tolist() == [0, 0, ordinary]
    assert official.per_example("moverscore").tolist() == [100, 100, ordinary]
    assert "MoverScore 0: 2" in scores.notes[0]


@pytest.mark.parametrize(
    ("golds", "outputs", "cause"),
    [
        (["ice"], ["fire"], "only one pair"),
        (["ice", "water"], ["fire", "fire"], "every prediction has the same"),
    ],
)
def test_moverscore_is_undefined_where_idf_leaves_no_weight(score, golds, outputs, cause):
    tiny_bert("bert")
    mover = metric("moverscore", model="bert")
    assert cause in score(mover, golds, outputs)[0].missing["own"]
    assert score(mover, golds, outputs, protocol="official")[0].metrics["moverscore"].value == 100


def test_a_cached_moverscore_is_not_used_among_other_pairs(score):
    tiny_bert("bert")
    mover = metric("moverscore", model="bert")
    one, other = (score(mover, ["ice is cold", gold], ["cold water", "fire"])[1] for gold in ("ice", "hot"))
    assert one.per_example("moverscore")[0] != other.per_example("moverscore")[0]


def test_scoring_again_runs_no_model_until_the_weights_or_the_layer_change(score, monkeypatch):
    loads, load = [], networks.load_network
    monkeypatch.setattr(
        networks, "load_network", lambda *args, **options: loads.append(1) or load(*args, **options)
    )

    def run(layer):
        loads.clear()
        scores, _ = score(
            metric("bertscore", model="bert", layer=layer, baseline=[0, 0, 0]),
            ["ice cools " * 400],
            ["fire is hot \ud83d"],
        )
        return scores.metrics["bertscore_f1"].value, scores.signatures["bertscore_f1"]

    tiny_bert("bert", seed=1)
    first = run(2)
    assert loads
    assert run(2) == first
    assert not loads
    other_layer = run(1)
    shutil.rmtree("bert")
    tiny_bert("bert", seed=2)
    for found in zip(first, other_layer, run(2), strict=True):
        assert len(set(found)) == 3
    assert str(Path.cwd()) not in first[1]


def test_the_judge_rates_a_batch_as_transformers_rates_each_pair():
    rate = tiny_bert("bert")
    pairs = [("ice is cold", "fire"), ("fire", "ice is cold"), ("water", ""), ("ice " * 600, "hot water")]
    rater = networks.PairRater("BLEURT", TransformersModel(weights="bert"), Runtime("cpu"))
    assert rater.rate(pairs) == pytest.approx([rate(*pair) for pair in pairs], abs=1e-4)


def score_proof(score, metrics):
    output = GOLD.replace("ice is cold water", "Fire {is} hot")
    return score(metrics, [GOLD], [output], answer={"type": "proof"}, hypothesis=["ice cools"], context=[{}])[
        0
    ]


def test_conclusions_pass_from_the_judges_threshold_up(score):
    rate = tiny_bert("bert")
    low, high = sorted([rate("ice is cold water", "fire is hot"), rate("ice cools", "ice cools")])
    for threshold, f1, overall in [(low - 1e-3, 100, 100), (low + 1e-3, 50, 0), (high + 1e-3, 0, 0)]:
        scores = score_proof(score, metric("intermediates", model="bert", threshold=threshold))
        assert (scores.metrics["intermediates_f1"].value, scores.metrics["overall_all_correct"].value) == (
            f1,
            overall,
        )


def test_a_judge_without_its_trained_head_is_not_used(score):
    tiny_bert("bert", kind=BertModel)
    scores = score_proof(score, f"steps {metric('intermediates', model='bert')}")
    assert "such as classifier" in scores.missing["own"]
    assert list(scores.metrics) == ["steps_f1", "steps_all_correct"]


def test_weights_of_another_shape_cost_only_their_metric(score):
    tiny_bert("bert")
    config = Path("bert/config.json")
    config.write_text(config.read_text().replace('"intermediate_size": 32', '"intermediate_size": 64'))
    scores = score_proof(score, f"steps {metric('intermediates', model='bert')}")
    assert "of another shape" in scores.missing["own"]
    assert "steps_f1" in scores.metrics


def test_a_model_that_cannot_be_loaded_costs_only_its_metric(cli):
    rows = len(load_dataset(load_task("entailmentbank_task1"), "sample").examples)
    Path("proofs.tsv").write_text("$proof$ = sent1 & sent2 -> hypothesis;\n" * rows)
    judge = metric("intermediates", model="./absent")
    arguments = [
        "--task",
        "entailmentbank_task1",
        "--split",
        "sample",
        "--predictions",
        "proofs.tsv",
        "--json",
    ]
    outcome = cli("score", *arguments, "--metric", "leaves", "--metric", judge, status=3)
    assert list(outcome.json["metrics"]) == ["leaves_f1", "leaves_all_correct"]
    assert "no such folder" in outcome.out + outcome.err
