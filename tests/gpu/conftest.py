"""These tests run on the default device, which is a GPU if there is one, and download nothing.

`make gpu-check` runs them, and `make test` does not.
"""

import json
import random
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoModelForSeq2SeqLM, T5Config

from tests.backends.conftest import backend, build_model, character_tokenizer, complete, write  # noqa: F401
from toolkit.backends.devices import choose_device, total_memory
from toolkit.core.records import Prompt

LETTERS = "abcdefghijklmnopqrst"
TASK = """
data: {splits: {train: train.jsonl, test: test.jsonl}}
prompt: {template: "{{ text }}"}
answer: {gold: "{{ label }}"}
generation: {max_new_tokens: 24}
recipes: {default: {held_out: 0}}
"""


def draw_rows(count, seed, noise=12):
    """A text holds one letter among digits. Its label is the alphabet, from that letter back to a."""
    chance = random.Random(seed)
    for _ in range(count):
        digits = "".join(chance.choices("0123456789", k=chance.randint(noise // 4, noise)))
        letter = chance.randrange(len(LETTERS))
        yield {"text": LETTERS[letter] + digits, "label": LETTERS[letter::-1]}


@pytest.fixture(scope="session")
def device():
    return str(choose_device(None))


@pytest.fixture(scope="session")
def t5(tmp_path_factory):
    """The folder of a model that has learned the task, so that its outputs end after 1 to 20 tokens."""
    torch.manual_seed(0)
    shape = {"d_model": 64, "d_kv": 16, "d_ff": 128, "num_heads": 4, "num_layers": 2}
    config = T5Config(
        **shape, vocab_size=48, feed_forward_proj="gated-gelu", dropout_rate=0, decoder_start_token_id=0
    )
    model, tokenizer = AutoModelForSeq2SeqLM.from_config(config), character_tokenizer(causal=False)
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for step in range(120):
        texts, labels = zip(*(row.values() for row in draw_rows(16, step)), strict=True)
        batch = tokenizer(list(texts), text_target=list(labels), padding=True, return_tensors="pt")
        targets = batch.labels.masked_fill(batch.labels == 0, -100)
        model(batch.input_ids, batch.attention_mask, labels=targets).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    folder = tmp_path_factory.mktemp("t5")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def rows():
    return list(draw_rows(37, "test"))


@pytest.fixture(scope="session")
def prompts(rows):
    return [Prompt(row["text"], seed=seed) for seed, row in enumerate(rows)]


@pytest.fixture
def project(_own_folders, t5, rows):
    """The task letters.yaml and the model lora.yaml. Gives a function that writes other training rows."""

    def train_on(own):
        Path("train.jsonl").write_text("\n".join(map(json.dumps, own)))

    Path("letters.yaml").write_text(TASK)
    Path("lora.yaml").write_text(f"weights: {t5}\ntuning: {{method: lora}}")
    Path("test.jsonl").write_text("\n".join(map(json.dumps, rows)))
    train_on(draw_rows(64, "train"))
    return train_on


class _SmallHeap(TorchDispatchMode):
    """A limit on the whole process would end the tests. So a large tensor meets the allocator's own error."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and result.numel() * result.element_size() > 150_000:
            torch.empty(2**60, dtype=torch.uint8)
        return result


@pytest.fixture
def scarce_memory(device):
    """A context with little memory, and rows that fit in it only a few at a time."""

    @contextmanager
    def small_card():
        torch.cuda.empty_cache()
        allowed = torch.cuda.memory_reserved(device) + 256 * 2**20
        torch.cuda.set_per_process_memory_fraction(allowed / total_memory(torch.device(device)), device)
        try:
            yield
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0, device)

    if device == "cpu":
        return _SmallHeap, list(draw_rows(64, "long", noise=32))
    return small_card, list(draw_rows(2048, "long", noise=1000))
