"""All headline metrics, beside rouge-score and bert-score called directly and MoverScore pair by pair."""

import math
import os
import string
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from ot import emd2
from transformers import AutoModel, AutoTokenizer

from benchmarks.frame import Figure, Settings, SkippedError, race, require
from toolkit.backends.checkpoints import quiet_libraries
from toolkit.backends.devices import choose_device
from toolkit.core.records import Prediction, Runtime
from toolkit.data.examples import load_dataset
from toolkit.scoring.aggregates import Floats
from toolkit.scoring.measuring import score_predictions
from toolkit.specs.lookup import load_metric, load_task
from toolkit.specs.metric import Metric

_PEER = "rouge-score, bert-score, MoverScore pair by pair"


def run(settings: Settings) -> Iterator[Figure]:
    require("bert_score")
    task = load_task("numhg_headline")
    split, limit = "sample" if settings.quick else "dev", settings.size(2365, quick=8)
    examples = load_dataset(task, split, data_dir=settings.data_dir, limit=limit).examples
    references = [example.gold.strip() for example in examples]
    # Each article's opening words, as many as its headline has, stand in for a system's outputs.
    outputs = [
        " ".join(example.fields["news"].split(")", 1)[-1].split()[: len(example.gold.split())])
        for example in examples
    ]
    predictions = [Prediction(e.index, "", output) for e, output in zip(examples, outputs, strict=True)]
    bertscore = load_metric("bertscore_base" if settings.quick else "bertscore")
    moverscore = load_metric("moverscore")
    metrics = [load_metric("numerals"), load_metric("rouge"), bertscore, moverscore]
    keys = ("rougeL_paper", f"{bertscore.name}_f1", "moverscore")

    def again() -> list[Floats]:
        scores, statistics = score_predictions(
            task, examples, predictions, metrics=metrics, protocol="official", runtime=Runtime()
        )
        if scores.missing:
            raise SkippedError(" ".join(scores.missing.values()))
        return [statistics.per_example(key) / 100 for key in keys]

    def peer() -> list[Floats]:
        with quiet_libraries():
            return [
                _rouge(references, outputs),
                _bertscore(references, outputs, bertscore),
                _moverscore(references, outputs, moverscore),
            ]

    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ):

        def afresh() -> list[Floats]:
            os.environ["TOOLKIT_CACHE"] = tempfile.mkdtemp(dir=Path(folder))
            return again()

        # Both sides load their models inside the clock, but neither pays for imports or a cold disk.
        _warm_up(bertscore, moverscore)
        timed = race({"toolkit": afresh, "toolkit again": again, "peer": peer}, settings.repeats)

    first, second, theirs = timed.values()
    gaps = [np.abs(ours - other).max() for ours, other in zip(first.result, theirs.result, strict=True)]
    note = "largest gap on a pair: " + ", ".join(
        f"{key} {gap:.0e}" for key, gap in zip(keys, gaps, strict=True)
    )
    work = f"Headline metrics, {len(examples):,} pairs"
    yield Figure(work, _PEER, first.seconds, theirs.seconds, target=2, note=note)
    note = f"{first.seconds / second.seconds:,.0f}× the first scoring"
    yield Figure(f"{work}, scored again", _PEER, second.seconds, theirs.seconds, target=10, note=note)


def _model_id(metric: Metric) -> str:
    return str(metric.parameters["model"]).partition("@")[0]


def _warm_up(bertscore: Metric, moverscore: Metric) -> None:
    texts = ["One headline", "Another text"]
    with quiet_libraries():
        _rouge(texts, texts)
        _bertscore(texts, texts, bertscore)
        _moverscore(texts, texts, moverscore)


def _rouge(references: Sequence[str], outputs: Sequence[str]) -> Floats:
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
    return np.array(
        [scorer.score(*pair)["rougeL"].fmeasure for pair in zip(references, outputs, strict=True)]
    )


def _bertscore(references: Sequence[str], outputs: Sequence[str], metric: Metric) -> Floats:
    from bert_score import score

    layer, baseline = metric.parameters["layer"], metric.parameters["baseline"][2]
    _, _, f1 = score(
        outputs, references, model_type=_model_id(metric), num_layers=layer, use_fast_tokenizer=True
    )
    return (f1.double().numpy() - baseline) / (1 - baseline)


@torch.inference_mode()
def _moverscore(references: Sequence[str], outputs: Sequence[str], metric: Metric) -> Floats:
    """The moverscore package no longer runs. This is its method, on one pair at a time."""
    device = choose_device(None)
    tokenizer = AutoTokenizer.from_pretrained(_model_id(metric))
    model = AutoModel.from_pretrained(_model_id(metric)).to(device)
    counts = [
        Counter(token for ids in tokenizer(list(texts))["input_ids"] for token in set(ids))
        for texts in (references, outputs)
    ]

    def embed(text: str, seen: Counter[int]) -> tuple[torch.Tensor, Floats]:
        ids = tokenizer(text)["input_ids"]
        vectors = model(torch.tensor([ids], device=device)).last_hidden_state[0].double()
        weights = np.array([math.log((len(references) + 1) / (seen[token] + 1)) for token in ids])
        pieces = tokenizer.convert_ids_to_tokens(ids)
        weights[[piece.startswith("##") or piece in set(string.punctuation) for piece in pieces]] = 0
        return torch.nn.functional.normalize(vectors, dim=-1), weights / weights.sum()

    scores = []
    for pair in zip(references, outputs, strict=True):
        (wanted, first), (written, second) = map(embed, pair, counts)
        scores.append(1 / (1 + emd2(first, second, torch.cdist(wanted, written).cpu().numpy())))
    return np.array(scores)
