"""A T5 of any shape whose outputs end where its prompts say, and prompts as long as NumHG's. No download.

Random weights repeat one token for ever. So a few of the model's dimensions are set aside to count: given a
prompt that holds the number 4, it writes "3 2 1" and ends. Every other weight is random and does its usual
arithmetic. The right output is known at any precision.
"""

import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoModelForSeq2SeqLM, PreTrainedTokenizerFast, T5Config

from toolkit.backends.decoding import Ids

Shape = Mapping[str, int]

BASE = {"d_model": 768, "d_ff": 2048, "num_heads": 12, "num_layers": 12, "vocab_size": 32128}
XXL = {"d_model": 4096, "d_ff": 10240, "num_heads": 64, "num_layers": 24, "vocab_size": 32128}
TINY = {"d_model": 96, "d_ff": 64, "num_heads": 2, "num_layers": 2, "vocab_size": 512}

# In Flan-T5's tokens, with the end token, at these quantiles of NumHG's dev split.
_QUANTILES = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 1)
PROMPTS = (91, 181, 225, 279, 374, 436, 513, 587)
ANSWERS = (2, 2, 2, 2, 2, 3, 3, 8)
HEADLINES = (5, 10, 12, 14, 17, 19, 24, 34)

END = 1
_LONGEST = 40
_SYNONYMS = 6
"""Tokens for each number, each a little less likely than the last, so that five beams stay in the race."""
_FIRST_NUMBER = 3
_FIRST_WORD = _FIRST_NUMBER + _LONGEST * _SYNONYMS


def draw_lengths(quantiles: Sequence[int], count: int) -> list[int]:
    chance = random.Random(str(quantiles))
    return [round(np.interp(chance.random(), _QUANTILES, quantiles)) for _ in range(count)]


def draw_prompts(shape: Shape, output_lengths: Sequence[int]) -> list[Ids]:
    chance, words = random.Random(0), range(_FIRST_WORD, shape["vocab_size"])
    lengths = draw_lengths(PROMPTS, len(output_lengths))
    return [
        [_token(wanted), *chance.choices(words, k=length // (8 if shape is TINY else 1) - 2), END]
        for length, wanted in zip(lengths, output_lengths, strict=True)
    ]


def right_output(length: int) -> Ids:
    """Without the end token, which `length` counts."""
    return [_token(number) for number in range(length - 1, 0, -1)]


def build_tokenizer(shape: Shape) -> Any:
    numbers = [
        f"{number}{'x' * synonym}" for number in range(1, _LONGEST + 1) for synonym in range(_SYNONYMS)
    ]
    letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    named = ["<pad>", "</s>", "<unk>", *numbers, *letters]
    words = [*named, *(f"w{token}" for token in range(len(named), shape["vocab_size"]))]
    inner = Tokenizer(models.WordLevel({word: token for token, word in enumerate(words)}, "<unk>"))
    inner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    inner.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", END)])
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    return PreTrainedTokenizerFast(tokenizer_object=inner, **special)


@torch.no_grad()
def build_model(shape: Shape, device: torch.device, dtype: torch.dtype) -> Any:
    config = T5Config(
        **shape, feed_forward_proj="gated-gelu", tie_word_embeddings=False, decoder_start_token_id=0
    )
    torch.manual_seed(0)
    with device:
        model = AutoModelForSeq2SeqLM.from_config(config, dtype=dtype).eval()
    # Dimension n - 1 of the residual stream stands for the number n. No random weight writes to it.
    for name, weight in model.named_parameters():
        if name.endswith((".o.weight", ".wo.weight")):
            weight[:_LONGEST] = 0
    embedding = model.shared.weight
    head = torch.randn_like(embedding) * config.d_model**-0.5
    embedding[:, :_LONGEST] = head[:, :_LONGEST] = head[:_FIRST_WORD] = 0
    head[END, 0] = 4
    for number in range(1, _LONGEST + 1):
        for synonym in range(_SYNONYMS):
            embedding[_token(number) + synonym, number - 1] = 4096
            if number < _LONGEST:
                head[_token(number) + synonym, number] = 4 * (1 - 0.04 * synonym)
    model.lm_head.weight = torch.nn.Parameter(head)
    # One head averages the prompt and passes on its number, too faintly to outweigh a number just written.
    reader = model.decoder.block[-1].layer[1].EncDecAttention
    reader.q.weight[: config.d_kv] = reader.v.weight[:_LONGEST] = 0
    reader.v.weight[:_LONGEST, :_LONGEST].fill_diagonal_(1)
    reader.o.weight[:_LONGEST, :_LONGEST].fill_diagonal_(4096 * 4 / config.d_model**0.5)
    return model


def _token(number: int) -> int:
    return _FIRST_NUMBER + (number - 1) * _SYNONYMS
