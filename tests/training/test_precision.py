"""What training computes in: over 8-bit weights, and under CUDA's autocast."""

import torch
from torch._subclasses import FakeTensorMode
from transformers.models.t5.modeling_t5 import T5LayerNorm

from toolkit.backends.weights import load_weights
from toolkit.specs.local_models import TransformersModel
from toolkit.training.speedups import apply_speedups


def test_8_bit_layers_carry_values_beyond_float16(tiny_weights):
    def layer(**settings):
        spec = TransformersModel(weights=str(tiny_weights / "t5"), **settings)
        network = load_weights(spec, torch.device("cpu"), torch.float32)
        apply_speedups(network)
        return network.encoder.block[0].layer[1].DenseReluDense.wi

    torch.manual_seed(0)
    inputs = (torch.randn(3, 32) * 1e6).requires_grad_()
    rounded, exact = (each(inputs) for each in (layer(quantization="int8"), layer()))
    gradients = [torch.autograd.grad(outputs.square().sum(), inputs)[0] for outputs in (rounded, exact)]

    for ours, theirs in ((rounded, exact), gradients):
        assert 0 < (ours - theirs).norm() / theirs.norm() < 0.02


def test_cuda_s_autocast_leaves_the_norm_in_bfloat16():
    with FakeTensorMode():
        norm = T5LayerNorm(8)
        norm.weight = torch.nn.Parameter(torch.ones(8, dtype=torch.bfloat16, device="cuda"), False)
        norm.device = norm.weight.device
        apply_speedups(norm)
        before = torch.get_autocast_dtype("cuda")
        # `torch.autocast` turns itself off on a machine without CUDA.
        torch.set_autocast_dtype("cuda", torch.bfloat16)
        torch.set_autocast_enabled("cuda", True)
        try:
            assert norm(torch.ones(2, 8, dtype=torch.bfloat16, device="cuda")).dtype == torch.bfloat16
        finally:
            torch.set_autocast_enabled("cuda", False)
            torch.set_autocast_dtype("cuda", before)
