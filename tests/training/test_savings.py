"""What makes a training cheaper: fewer rows, a shorter backward pass, and less memory."""

import json
from collections import Counter
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, GradientCheckpointingLayer

from tests.training.conftest import make_job
from toolkit.training.text import Encoded, _loss
from toolkit.training.tuning import load_trainable_network

BY_COLOUR = "{{ {'red': 2, 'green': 0.3, 'blue': 0}.get(gold, 1) }}"


def test_each_colour_gets_the_share_that_its_weight_says(project):
    def drawn(seed):
        return make_job(seed=seed, row_weight=BY_COLOUR, held_out=0).examples

    assert Counter(row.gold for row in drawn(1)) == {"red": 20, "green": 3, "black": 10}
    assert len({row.index for row in drawn(1)}) == 23
    assert drawn(1) == drawn(1) != drawn(2)


def test_weights_of_rows_are_recorded_and_leave_the_held_out_rows_alone(train):
    [plain] = train("t5-lora")
    [halved] = train("t5-lora", row_weight="0.5")

    assert not {"row_weight", "top_layers"} & {*plain["recipe"], *plain["recipe"]["lora"]}
    assert halved["recipe"]["row_weight"] == "0.5"
    assert halved["budget"].startswith("18 rows drawn by weight from 36, 1 epoch, 5 steps")
    assert make_job(row_weight="0.5").held_out == make_job().held_out


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("row_weight={{ lable }}", "Did you mean 'label'?"),
        ("row_weight={{ label }}", "gets 'red', and not a number from 0 to 100"),
        ("row_weight=-1", "not a number from 0 to 100"),
        ("row_weight=1e9", "not a number from 0 to 100"),
        ("row_weight=0", "leaves no row"),
        ("lora.top_layers=0", "no layer of a causal model"),
    ],
)
def test_a_bad_saving_is_explained(cli, project, setting, message):
    arguments = ["--task", "colours", "--model", "causal-lora", "--set", f"recipe.{setting}"]

    assert message in cli("train", *arguments, status=2).err


@pytest.fixture
def deep_models(project, tiny_weights):
    """Gives `t5` and `causal` three layers."""
    for name, loader in (("t5", AutoModelForSeq2SeqLM), ("causal", AutoModelForCausalLM)):
        config = AutoConfig.from_pretrained(tiny_weights / name, num_hidden_layers=3)
        loader.from_config(config).save_pretrained(name)
        for file in (tiny_weights / name).glob("tokenizer*"):
            Path(name, file.name).write_bytes(file.read_bytes())
        Path(f"models/{name}.yaml").write_text(f"weights: ../{name}\ndtype: float32")


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize(
    ("model", "top", "reached"),
    [
        ("t5-lora", 1, [False, False, True, True]),
        ("t5-lora", 0, [False, False, False, True]),
        ("t5-lora", 9, [True, True, True, True]),
        ("causal-lora", 2, [False, True, True]),
    ],
)
def test_the_backward_pass_stops_below_the_top_layers(deep_models, model, top, reached, checkpointing):
    job = make_job(model, gradient_checkpointing=checkpointing, lora={"top_layers": top})
    network = load_trainable_network(job.model, job).train()
    outputs = []
    for layer in network.modules():
        if isinstance(layer, GradientCheckpointingLayer):
            layer.register_forward_hook(lambda layer, inputs, output: outputs.append(output[0]))

    loss = _loss(network, [Encoded([3, 4, 5], [6, 1])])

    assert [output.requires_grad for output in outputs] == reached
    loss.backward()
    assert all(weight.grad is not None for weight in network.parameters() if weight.requires_grad)


def test_an_adapter_of_the_top_layers_is_kept_and_scored(deep_models, train, evaluate):
    [record] = train("t5-lora", **{"lora.top_layers": 1})

    names = load_file(Path(record["folder"], "adapter_model.safetensors"))
    assert {".".join(name.split(".")[2:5]) for name in names} == {"encoder.block.2", "decoder.block.0"}
    assert (
        json.loads(Path(record["folder"], "training.json").read_text())["recipe"]["lora"]["top_layers"] == 1
    )
    assert evaluate("t5-lora")["complete"]


class Allocations(TorchDispatchMode):
    """Counts the new tensors that have a row for each token."""

    def __init__(self, tokens):
        super().__init__()
        self.tokens, self.count = tokens, 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        is_new = isinstance(result, torch.Tensor) and not func._schema.returns[0].alias_info
        self.count += is_new and result.shape[:-1].numel() == self.tokens
        return result


def test_8_bit_weights_cost_no_more_activations_than_plain_ones(project):
    """A widened weight that is saved costs memory, and so does each temporary, by the hole that it leaves."""

    def cost(**changes):
        job = make_job("t5-lora")
        network = load_trainable_network(job.model.model_copy(update=changes), job)
        saved = []
        with (
            torch.autograd.graph.saved_tensors_hooks(lambda tensor: saved.append(tensor), lambda _: None),
            Allocations(tokens=47) as allocations,
        ):
            network.get_encoder()(input_ids=torch.ones(1, 47, dtype=torch.long, device=job.device))
        weights = {weight.data_ptr() for weight in network.parameters()}
        kept = [tensor.numel() for tensor in saved if tensor.data_ptr() not in weights]
        return sorted(kept), allocations.count

    assert cost(quantization="int8") == cost()
