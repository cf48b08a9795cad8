"""The fast layers compute what the libraries' own do."""

import copy

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForSeq2SeqLM, MT5Config, T5Config

from toolkit.training.speedups import apply_speedups


def loss_and_gradients(network, inputs):
    loss = network(**inputs, use_cache=False).loss
    loss.backward()
    return loss, {name: p.grad for name, p in network.named_parameters() if p.requires_grad}


@pytest.mark.parametrize("config", [T5Config, MT5Config])
@pytest.mark.parametrize("modules", [None, "all-linear", ["q", "v"]])
@pytest.mark.parametrize(("target_length", "padding"), [(3, 4), (12, 4), (3, 0)])
def test_loss_and_gradients_are_unchanged(config, modules, target_length, padding):
    torch.manual_seed(0)
    shape = {"vocab_size": 50, "d_model": 24, "d_kv": 16, "d_ff": 40, "num_layers": 2, "num_heads": 3}
    plain = AutoModelForSeq2SeqLM.from_config(
        config(**shape, feed_forward_proj="gated-gelu", decoder_start_token_id=0)
    )
    if modules:
        plain = get_peft_model(plain, LoraConfig(r=4, target_modules=modules, init_lora_weights=False))
    fast = copy.deepcopy(plain.eval())
    apply_speedups(fast)
    mask = torch.ones(2, 20, dtype=torch.bool)
    mask[1, 20 - padding :] = False
    inputs = {
        "input_ids": torch.randint(50, (2, 20)),
        "attention_mask": mask,
        "labels": torch.randint(50, (2, target_length)),
    }

    torch.testing.assert_close(
        loss_and_gradients(fast, inputs), loss_and_gradients(plain, inputs), atol=2e-4, rtol=1e-3
    )


def test_dropout_drops_its_share_and_keeps_the_mean():
    network = torch.nn.Sequential(torch.nn.Dropout(0.1))
    network.device = torch.device("cpu")
    apply_speedups(network)
    torch.manual_seed(0)
    ones = torch.ones(99_999, 4)

    dropped = network(ones)

    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)
    assert network.eval()(ones).equal(ones)
