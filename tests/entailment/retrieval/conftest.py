"""Tiny encoders of the real architectures, and a way to read what a run retrieved."""

import json

import pytest

from toolkit.core.places import BUILTIN


@pytest.fixture(scope="session")
def facts():
    return list(json.loads((BUILTIN / "tasks/samples/entailmentbank_corpus.json").read_text()).values())


@pytest.fixture(scope="session")
def make_encoder(facts):
    import torch
    import transformers

    words = sorted({word for fact in facts for word in fact.split()})
    vocabulary = {word: n for n, word in enumerate(["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *words])}

    def make(folder, architecture="Bert", seed=0, tokenizer=True, size=16, **options):
        torch.manual_seed(seed)
        config = getattr(transformers, f"{architecture}Config")(
            vocab_size=len(vocabulary),
            hidden_size=size,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=32,
            max_position_embeddings=40,
            pad_token_id=1,
            initializer_range=0.5,
        )
        getattr(transformers, f"{architecture}Model")(config, **options).save_pretrained(folder)
        if tokenizer:
            transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture
def retrieve(cli, tmp_path_factory):
    """Evaluate on the sample, and give each hypothesis with its facts."""

    def run(model, *settings):
        out = tmp_path_factory.mktemp("run")
        sets = [part for setting in settings for part in ("--set", f"model.{setting}")]
        command = ["eval", "--task", "entailmentbank_retrieval", "--split", "sample", "--model", model]
        cli(*command, "--out", out, *sets)
        lines = map(json.loads, (out / "predictions.jsonl").read_text().splitlines())
        return {line["prompt"]: line["output"].splitlines() for line in lines}

    return run
