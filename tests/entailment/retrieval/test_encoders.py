from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from toolkit.backends import encoder_networks, encoders, linear
from toolkit.backends.encoders import TextEncoder
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.records import Runtime
from toolkit.specs.encoder import Encoder

POOLINGS = {
    "simcse": lambda output: output.pooler_output[0],
    "contriever": lambda output: output.last_hidden_state[0].mean(0),
    "dragon": lambda output: output.last_hidden_state[0, 0],
}


def plain_vectors(weights, tokenizer, pool, texts):
    model, tokenizer = AutoModel.from_pretrained(weights), AutoTokenizer.from_pretrained(tokenizer)
    with torch.no_grad():
        vectors = [pool(model(torch.tensor([tokenizer(text)["input_ids"]]))) for text in texts]
    return torch.nn.functional.normalize(torch.stack(vectors))


@pytest.mark.parametrize("model", POOLINGS)
def test_the_papers_retrievers_rank_by_their_own_pooling(model, retrieve, make_encoder, facts, tmp_path):
    queries = contexts = make_encoder(tmp_path / "q", "Roberta" if model == "dragon" else "Bert")
    settings = [f"encoder.weights={queries}"]
    if model == "dragon":
        contexts = make_encoder(tmp_path / "c", "Roberta", seed=1, tokenizer=False)
        settings += [f"context_encoder.weights={contexts}", f"context_encoder.tokenizer={queries}"]

    found = retrieve(model, *settings)

    hypotheses = plain_vectors(queries, queries, POOLINGS[model], found)
    cosines = hypotheses @ plain_vectors(contexts, queries, POOLINGS[model], facts).T
    assert list(found.values()) == [[facts[n] for n in row] for row in cosines.topk(25).indices]


@pytest.mark.parametrize("avx512", [False, True])
def test_a_real_sentence_transformer_gives_the_librarys_vectors(avx512, tmp_path, monkeypatch):
    """With the products of either kind of CPU, whatever this one has."""
    from sentence_transformers import SentenceTransformer

    monkeypatch.setattr(linear, "has_avx512", lambda: avx512)
    monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path))
    name, texts = (
        "sentence-transformers/all-MiniLM-L6-v2",
        ["ice melts", "", "owls hunt at night", "ice melts"],
    )
    expected = SentenceTransformer(name).encode(texts)
    assert np.allclose(TextEncoder(Encoder(weights=name), Runtime()).encode(texts), expected, atol=1e-5)
    # Training pools by itself, and must start from the same vectors.
    pooled = TextEncoder(Encoder(weights=name, pooling="mean"), Runtime())
    assert np.allclose(pooled.encode(texts), expected, atol=1e-5)


def test_cached_vectors_need_no_weights(make_encoder, facts, tmp_path, monkeypatch):
    spec = Encoder(weights=make_encoder(tmp_path / "e"), pooling="mean")
    first = TextEncoder(spec, Runtime()).encode(facts)
    monkeypatch.delattr(encoders, "load_encoder")
    assert np.array_equal(TextEncoder(spec, Runtime()).encode(facts[::-1]), first[::-1])


def test_the_cache_never_serves_other_weights_or_settings(make_encoder, facts, tmp_path):
    def vectors(dtype=None, **changes):
        spec = Encoder(**{"weights": str(tmp_path / "e"), "pooling": "mean", **changes})
        return TextEncoder(spec, Runtime(dtype=dtype)).encode(facts).tobytes()

    make_encoder(tmp_path / "e")
    seen = [vectors(), vectors("bfloat16"), vectors(pooling="first"), vectors(prefix="steel ")]
    make_encoder(tmp_path / "e", seed=1)
    assert len({*seen, vectors()}) == 5


def test_a_changed_pooling_module_is_another_encoder(make_encoder, facts, tmp_path):
    from sentence_transformers import SentenceTransformer

    spec = Encoder(weights=str(tmp_path / "saved"))
    SentenceTransformer(make_encoder(tmp_path / "e")).save(spec.weights, create_model_card=False)
    before = TextEncoder(spec, Runtime()).encode(facts)
    config = Path(spec.weights, "1_Pooling/config.json")
    config.write_text(config.read_text().replace('"mean"', '"cls"'))
    assert not np.allclose(TextEncoder(spec, Runtime()).encode(facts), before, atol=1e-3)


def test_a_sentence_transformer_fetches_no_kernels_from_the_hub(make_encoder, tmp_path, monkeypatch):
    from sentence_transformers import SentenceTransformer

    spec, loaded = Encoder(weights=str(tmp_path / "saved")), []
    SentenceTransformer(make_encoder(tmp_path / "e")).save(spec.weights, create_model_card=False)
    monkeypatch.setattr(encoder_networks, "speed_up_products", loaded.append)
    encoder_networks.load_encoder(spec, torch.device("cpu"), torch.float32)
    assert [model[0].auto_model.use_kernels for model in loaded] == [False]


def test_a_damaged_cache_is_named(make_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path / "cache"))
    encoder = TextEncoder(Encoder(weights=make_encoder(tmp_path / "e"), pooling="mean"), Runtime())
    encoder.encode(["steel"])
    [file] = (tmp_path / "cache/embeddings").iterdir()
    file.write_text("not a database" * 20)
    with pytest.raises(ToolkitError, match=file.name):
        encoder.encode(["steel"])


def test_a_text_longer_than_the_positions_is_cut(make_encoder, tmp_path):
    encoder = TextEncoder(Encoder(weights=make_encoder(tmp_path / "e", "Roberta"), pooling="mean"), Runtime())
    long, longer = encoder.encode(["steel " * 100, "steel " * 200])
    assert np.allclose(long, longer)


def test_a_missing_pooler_is_refused_only_where_it_is_used(make_encoder, tmp_path):
    weights = make_encoder(tmp_path / "e", add_pooling_layer=False)
    assert TextEncoder(Encoder(weights=weights, pooling="mean"), Runtime()).encode(["iron"]).shape == (1, 16)
    with pytest.raises(InputError, match="such as pooler"):
        TextEncoder(Encoder(weights=weights, pooling="pooler"), Runtime()).encode(["iron"])


@pytest.mark.parametrize("pooling", ["mean", None])
def test_weights_without_a_tokenizer_are_refused(make_encoder, tmp_path, pooling):
    spec = Encoder(weights=make_encoder(tmp_path / "e", tokenizer=False), pooling=pooling)
    with pytest.raises(InputError, match="has no tokenizer"):
        TextEncoder(spec, Runtime()).encode(["iron"])
