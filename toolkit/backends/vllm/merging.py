"""An adapter, as a checkpoint for vLLM, whose own LoRA knows few of peft's settings and ignores others."""

from pathlib import Path

import torch

from toolkit.backends.adapter_config import read_adapter_config
from toolkit.backends.checkpoints import quiet_libraries
from toolkit.backends.tokens import Tokens
from toolkit.backends.weights import load_config, load_weights
from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.specs.local_models import TransformersModel

_UNMERGEABLE = {"lora_bias": "adds biases to its base", "layer_replication": "repeats layers of its base"}


def save_merged(spec: TransformersModel, tokens: Tokens, dtype: torch.dtype, folder: Path) -> None:
    """The very weights that the local backend would run."""

    def refusal(cause: str) -> InputError:
        return InputError(f"The adapter {spec.adapter} {cause}, which vLLM cannot run. Use --engine auto.")

    config = read_adapter_config(spec)
    for setting, cause in _UNMERGEABLE.items():
        if getattr(config, setting):
            raise refusal(cause)
    say(f"Merging the adapter {spec.adapter} for vLLM.")
    model = load_weights(spec, torch.device("cpu"), dtype)
    # Several of vLLM's architectures tie the two whatever the checkpoint holds.
    if load_config(spec).get_text_config().tie_word_embeddings and not torch.equal(
        model.get_input_embeddings().weight, model.get_output_embeddings().weight
    ):
        raise refusal("unties the output layer from the embeddings")
    with quiet_libraries():
        model.save_pretrained(folder)
        tokens.tokenizer.save_pretrained(folder)
