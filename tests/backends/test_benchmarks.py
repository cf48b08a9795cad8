"""The benchmark that only a GPU would run must not go stale."""

import torch

from benchmarks import gpu


def test_the_gpu_benchmark_runs_on_a_tiny_shape():
    shape = {"d_model": 16, "d_ff": 16, "num_heads": 1, "num_layers": 1, "vocab_size": 128}
    figures = gpu.compare("tiny", shape, [[5, 6, 1], [7, 1]], torch.device("cpu"), target=5, repeats=1)
    assert [(figure.work.rpartition("bfloat16, ")[2], figure.items) for figure in figures] == [
        (work, 2) for work in gpu.WORKS
    ]
