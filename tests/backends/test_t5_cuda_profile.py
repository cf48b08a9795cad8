"""The engine as it runs on CUDA, on a stand-in for graphs and streams and on fake tensors."""

import copy
import random
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from transformers import AutoModelForSeq2SeqLM, T5Config, T5ForConditionalGeneration

from benchmarks.simulated_cuda import CaptureError, SimulatedCuda
from benchmarks.steps import count
from toolkit.backends.t5 import engine, search
from toolkit.backends.t5.engine import T5Runner
from toolkit.backends.t5.profiles import PROFILES
from toolkit.specs.generation import Generation


def narrow_model():
    """Random weights, two layers on each side. Its outputs end at different lengths, or at the cap."""
    shape = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_heads": 2, "num_layers": 2, "vocab_size": 128}
    model = AutoModelForSeq2SeqLM.from_config(
        T5Config(**shape, feed_forward_proj="gated-gelu", decoder_start_token_id=0)
    )
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for weight in model.parameters():
            weight.normal_(float(weight.ndim == 1), 0.5, generator=generator)
        model.lm_head.weight = torch.nn.Parameter(3 * torch.randn(128, 32, generator=generator))
        model.lm_head.weight[1] *= 2.5
    return model.eval()


def random_prompts(count, median_length):
    generator = random.Random(0)
    lengths = [round(median_length * generator.lognormvariate(0, 0.35)) for _ in range(count)]
    return [generator.choices(range(2, 128), k=length) for length in lengths]


CUDA = replace(PROFILES["cuda"], encoder_tokens=100, fewest_prompts=2, first_visible_steps=8)
PROMPTS = sorted(random_prompts(18, median_length=14), key=len, reverse=True)
GREEDY = Generation(max_new_tokens=12)
SAMPLING = Generation(max_new_tokens=12, temperature=1, num_return_sequences=2)
BEAMS = Generation(max_new_tokens=12, num_beams=3, num_return_sequences=2)


@pytest.fixture(scope="module")
def start():
    model = narrow_model()
    return lambda profile=None: T5Runner(copy.deepcopy(model), None, str, profile)


@pytest.fixture
def cuda(start):
    """Gives an engine and its device, inside a `with`."""

    @contextmanager
    def simulate(**changes):
        with SimulatedCuda().installed() as device:
            yield start(replace(CUDA, **changes)), device

    return simulate


def summary(outputs):
    return [(one.ids, one.ended, pytest.approx(one.score, abs=1e-3)) for one in outputs]


@pytest.mark.parametrize(
    ("generation", "folded_queries"),
    [(GREEDY, 128), (SAMPLING, 0), (BEAMS, 0), (BEAMS.model_copy(update={"stop": ("7",)}), 128)],
    ids=["greedy", "sampling", "beams", "beams with a stop string"],
)
def test_outputs_are_those_of_the_cpu(generation, folded_queries, start, cuda):
    expected = [own[0] for own in start().search(PROMPTS, range(18), generation)]
    assert len({len(one.ids) for one in expected}) > 2
    with cuda(folded_queries=folded_queries) as (runner, device):
        counts, outputs = count(runner, device, PROMPTS, generation, 9)  # 9 prompts are padded to 10
    assert [(one.ids, one.ended, one.score) for one in outputs] == summary(expected)
    assert bool(counts["replays"]) != bool(generation.stop)


def test_likelihoods_are_those_of_the_cpu(start, cuda):
    choices = [[ids[: 1 + row], ids[-2:]][: 1 + row % 2] for row, ids in enumerate(PROMPTS[:9])]
    expected = start().likelihoods(PROMPTS[:9], choices)
    with cuda() as (runner, device):
        assert runner.likelihoods(PROMPTS[:9], choices) == [pytest.approx(own, abs=1e-3) for own in expected]
    assert device.counts["replays"]


@pytest.mark.parametrize("generation", [GREEDY, SAMPLING, BEAMS], ids=["greedy", "sampling", "beams"])
def test_a_later_batch_only_replays(generation, start, cuda):
    first, later = ([ids[:9] for ids in PROMPTS[row : row + 4]] for row in (0, 4))
    expected = [own[0] for own in start().search(later, range(4), generation)]
    with cuda(fewest_prompts=4, first_visible_steps=16) as (runner, device):
        assert count(runner, device, first, generation, 4)[0]["captures"] == 1
        counts, outputs = count(runner, device, later, generation, 4)
    assert [(one.ids, one.ended, one.score) for one in outputs] == summary(expected)
    assert counts["captures"] == counts["emptied caches"] == 0
    assert counts["host waits"] <= counts["replays"] / 4 + 3
    assert counts["launched operators"] < 120  # the encoder's, and none for a step
    assert counts["replayed operators"] / counts["replays"] < 170


def test_graphs_share_one_pool_and_follow_the_steps_taken(cuda):
    with cuda() as (runner, device):
        runner.search(PROMPTS[:2], range(2), Generation(max_new_tokens=2))
        assert device.counts["captures"] == 0
        runner.search(PROMPTS[:2], range(2), Generation(max_new_tokens=2))
        runner.search(PROMPTS[:1], range(1), Generation(max_new_tokens=3))
    assert (device.counts["captures"], len(device.pools)) == (2, 1)


@pytest.mark.parametrize(
    "fault",
    [lambda t: t.tolist(), lambda t: t[t > 0], lambda t: t + torch.tensor([1])],
    ids=["read", "shape", "host"],
)
def test_the_stand_in_refuses_what_a_graph_cannot_hold_and_the_engine_recovers(fault, cuda, monkeypatch):
    is_end = search.TextSearch._is_end
    with cuda() as (runner, _):
        with monkeypatch.context() as faulty, pytest.raises(CaptureError):
            faulty.setattr(search.TextSearch, "_is_end", lambda self, t: (fault(t), is_end(self, t))[1])
            runner.search(PROMPTS[:2], range(2), Generation(max_new_tokens=3))
        assert runner.search(PROMPTS[:2], range(2), Generation(max_new_tokens=3))


def test_no_tensor_is_as_large_as_a_bias_for_every_prompt(cuda):
    with cuda(encoder_tokens=4096) as (runner, device):
        runner.search([[5] * (256 - row) for row in range(8)], range(8), Generation(max_new_tokens=1))
    assert 2 * 256**2 <= device.largest_tensor < 8 * 2 * 256**2 / 2


def test_xxl_is_not_copied_on_a_24_gb_card_and_leaves_room_for_batches(monkeypatch):
    shape = {"d_model": 4096, "d_ff": 10240, "num_heads": 64, "num_layers": 24, "decoder_start_token_id": 0}
    with torch.device("meta"):
        config = T5Config(**shape, feed_forward_proj="gated-gelu")
        model = AutoModelForSeq2SeqLM.from_config(config, dtype=torch.bfloat16)
    monkeypatch.setattr(engine, "total_memory", lambda device: 24 * 2**30)
    monkeypatch.setattr(torch, "cat", lambda *_: pytest.fail("weights were copied"))
    runner = T5Runner(model, None, profile=replace(PROFILES["cuda"], graphs=False))
    assert runner.batch_size(1024, 1, 16) >= 32
    assert 1024 <= runner._encoder_tokens() < 8192


@pytest.mark.parametrize(
    ("generation", "folded_queries"),
    [(SAMPLING, 128), (BEAMS, 0), (None, 128)],
    ids=["sampling", "beams", "rank"],
)
def test_every_tensor_is_on_the_device(generation, folded_queries, monkeypatch):
    """Fake tensors refuse to mix devices. `meta` plays the GPU, which a CPU build of torch cannot fake."""
    config, checked = narrow_model().config, []
    monkeypatch.setattr(engine, "total_memory", lambda device: 2**30)
    # Fake tensors have no values, so the host's reads are answered here. A prompt finishes at each step.
    monkeypatch.setattr(search, "require_finite", lambda values: checked.append(values.device.type))
    monkeypatch.setattr(search.Search, "_read", lambda self, tensor: [[]] * self._prompts)
    monkeypatch.setattr(search.Search, "_finished", lambda self, step: [True, False][: 3 - step])
    profile = replace(CUDA, folded_queries=folded_queries, fewest_prompts=1, steps_per_check=1)
    with FakeTensorMode(), patch.multiple(torch.cuda, **SimulatedCuda().stand_ins()):
        with torch.device("meta"):
            model = T5ForConditionalGeneration(config)
        runner = T5Runner(model, None, profile=profile)
        if generation:
            runner.search(PROMPTS[:2], range(2), generation)
        else:
            runner.likelihoods(PROMPTS[:2], [[[3, 4, 5]], [[6], [7, 8]]])
    assert checked == ["meta"]
