"""The sampler that the engine and `generate` share."""

import pytest
import torch

from toolkit.backends.sampling import draw, sample_keys, uniform


def test_the_noise_is_splitmix64_and_so_the_same_on_every_device():
    def output(seed, count):
        state = (seed + count * 0x9E3779B97F4A7C15) % 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        return state ^ state >> 31

    assert output(0, 1) == 0xE220A8397B1DCDAF
    keys, counters = [0, 7, 2**60 - 1], [1, 2, 10**9]
    expected = [[((output(key, count) >> 41) + 0.5) / 2**23 for count in counters] for key in keys]
    assert uniform(torch.tensor(keys)[:, None], torch.tensor(counters)).tolist() == expected


def test_draws_follow_the_distribution_across_blocks_and_are_new_at_each_step():
    logits, keys = torch.full((600,), -torch.inf), sample_keys([0], 4000)[0]
    logits[[3, 255, 256, 599]] = torch.tensor([0.0, 1, 2, 3])
    first, second = (draw(logits.expand(4000, -1), keys, step, 2.0) for step in (0, 1))
    expected = (logits / 2).softmax(0)
    assert (first.bincount(minlength=600) / 4000).tolist() == pytest.approx(expected.tolist(), abs=0.025)
    assert float((first == second).float().mean()) == pytest.approx(float(expected.square().sum()), abs=0.025)


def test_a_vanishing_temperature_is_greedy():
    logits = torch.randn(5, 300, generator=torch.Generator().manual_seed(0))
    assert draw(logits, sample_keys([0], 5)[0], 0, 1e-300).tolist() == logits.argmax(-1).tolist()
