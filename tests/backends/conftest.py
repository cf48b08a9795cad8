"""Tiny models with random weights, and a way to ask any model."""

import string

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, processors
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, PreTrainedTokenizerFast

from toolkit.backends.opening import open_backend, release_backends
from toolkit.core.records import Prompt, Runtime
from toolkit.specs.generation import Generation
from toolkit.specs.local_models import TransformersModel

CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}[{{ m.role }}]{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)
T5 = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_heads": 3, "num_layers": 2, "decoder_start_token_id": 0}
SHAPES = {
    "mt5": T5 | {"num_decoder_layers": 1, "relative_attention_max_distance": 20},
    "t5": T5,
    "llama": {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 128},
}
SENTENCE = "the 3 mills sold 41 more sacks of grain than 7 farms did in may. how many were left? "
TEXTS = [" ".join((SENTENCE * 2).split()[start : start + 1 + start * 7 % 17]) for start in range(13)]


def vary_lengths(model, tokenizer):
    """A random model rarely ends. The token that first appears at the most places becomes its end token."""
    batch = tokenizer(TEXTS, padding=True, padding_side="left", return_tensors="pt")
    rows = model.eval().generate(**batch, min_new_tokens=16, max_new_tokens=16)[:, -16:].tolist()
    token = max(range(4, 40), key=lambda token: len({row.index(token) for row in rows if token in row}))
    model.lm_head.weight.data[[1, token]] = model.lm_head.weight.data[[token, 1]]


def character_tokenizer(causal):
    symbols = ["<pad>", "</s>", "<unk>", "<s>", *string.ascii_lowercase, *string.digits, *" \n[].?"]
    inner = Tokenizer(models.BPE({symbol: n for n, symbol in enumerate(symbols)}, [], unk_token="<unk>"))
    inner.post_processor = processors.TemplateProcessing(
        single="<s> $A" if causal else "$A </s>", special_tokens=[("<s>", 3), ("</s>", 1)]
    )
    inner.decoder = decoders.Fuse()
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>", "bos_token": "<s>"}
    return PreTrainedTokenizerFast(tokenizer_object=inner, **special)


@pytest.fixture(scope="session")
def build_model():
    """Save a model whose outputs vary with the prompt and end at different lengths."""

    def build(folder, kind="mt5", *, chat=False, seed=0, **changes):
        torch.manual_seed(seed)
        causal = kind not in ("t5", "mt5")
        special = {"vocab_size": 48, "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 3}
        config = AutoConfig.for_model(kind, **special | SHAPES.get(kind, SHAPES["llama"]) | changes)
        model = (AutoModelForCausalLM if causal else AutoModelForSeq2SeqLM).from_config(config)
        with torch.no_grad():
            for weight in model.parameters():
                weight.normal_(1 if weight.ndim == 1 else 0, 0.2)
            head = torch.randn_like(model.lm_head.weight) * (2 if kind == "t5" else 0.4)
            model.lm_head.weight = torch.nn.Parameter(head)
        tokenizer = character_tokenizer(causal)
        vary_lengths(model, tokenizer)
        model.save_pretrained(folder)
        tokenizer.chat_template = CHAT_TEMPLATE if chat else None
        tokenizer.save_pretrained(folder)
        return str(folder)

    return build


@pytest.fixture(scope="session")
def tiny(build_model, tmp_path_factory):
    """The folder of each kind of model. Tests that change one build their own."""
    folders = {kind: build_model(tmp_path_factory.mktemp(kind), kind) for kind in SHAPES}
    return folders | {"chat": build_model(tmp_path_factory.mktemp("chat"), "llama", chat=True)}


@pytest.fixture(scope="session")
def prompts():
    return [Prompt(text, seed=seed) for seed, text in enumerate(TEXTS)]


@pytest.fixture
def backend():
    def open_(weights, device="cpu", **settings):
        return open_backend(TransformersModel(weights=str(weights), **settings), Runtime(device))

    yield open_
    release_backends()


@pytest.fixture(scope="session")
def complete():
    """Completions in the order of their prompts."""

    def run(backend, prompts, **generation):
        completions = backend.generate(prompts, Generation(**{"max_new_tokens": 12} | generation))
        return sorted(completions, key=lambda completion: completion.position)

    return run


@pytest.fixture(scope="session")
def write(complete):
    """Each prompt's texts."""

    def run(backend, prompts, **generation):
        return [[one.text for one in own.candidates] for own in complete(backend, prompts, **generation)]

    return run
