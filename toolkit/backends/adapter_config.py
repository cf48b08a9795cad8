"""Reading an adapter's settings, and refusing those whose model cannot be rebuilt from its files."""

import json
import re
from pathlib import Path
from typing import Any

from toolkit.backends.checkpoints import ADAPTER_CONFIG, adapter_folder, loading
from toolkit.core.errors import InputError
from toolkit.specs.local_models import TransformersModel

# Tests hold these to peft's outputs. Any other setting may change the model in a way that merging loses.
_REPRODUCED = frozenset(
    """
    r lora_alpha rank_pattern alpha_pattern use_rslora use_dora use_bdlora kasa_config velora_config
    monteclora_config bias lora_bias fan_in_fan_out target_modules target_parameters exclude_modules
    layers_to_transform layers_pattern layer_replication modules_to_save trainable_token_indices
    ensure_weight_tying init_lora_weights loftq_config eva_config
    """.split()  # noqa: SIM905 (a list would take a line for each)
)
_WITHOUT_EFFECT = frozenset(
    """
    peft_type peft_version task_type auto_mapping base_model_name_or_path revision inference_mode lora_dropout
    merge_weights megatron_core qalora_group_size corda_config astra_config lora_ga_config
    """.split()  # noqa: SIM905
)
_REPRODUCED_STARTS = (True, False, "gaussian", "orthogonal", "nora", "mica", "eva", "pissa", "olora", "loftq")

_CONVERT = "Save it as plain LoRA, with peft's `path_initial_model_for_weight_conversion`"
_NEEDS_DATA = f"its training changed the base weights by means of data that it does not hold. {_CONVERT}"
_CAUSES = {
    "corda|astra|lora_ga": _NEEDS_DATA,
    r"pissa_niter_\d+": f"its training changed the base weights by a random draw that is lost. {_CONVERT}",
    "alora_invocation_tokens": "aLoRA acts only after its invocation tokens, so it cannot be merged",
    "arrow_config": "Arrow routes each token among other adapters, so it cannot be merged",
    "use_qalora": "QA-LoRA needs the GPTQ weights that it was trained over",
    "megatron_config": "it needs Megatron's parallel layers",
}
_UNKNOWN = "the toolkit does not know what that does. Merge the adapter with peft, and name the result"

_PACKAGING = re.compile(r"[-_.](sharded|safetensors|hf|bnb|unsloth|b?fp?(16|32)|int[48]|[48]bit)\b")


def read_adapter_config(spec: TransformersModel) -> Any:
    """The adapter's settings. A wrong adapter is refused here, before the base model is downloaded."""
    from peft import PeftConfig

    adapter, folder = str(spec.adapter), adapter_folder(spec, weights=True)
    if not any(folder.glob("adapter_model.*")):
        raise InputError(f"{adapter}: it has no adapter_model.safetensors.")
    with loading(adapter):
        config = PeftConfig.from_pretrained(str(folder))
    if config.peft_type != "LORA":
        raise InputError(f"{adapter}: only LoRA adapters are supported. Merge this one and name the result.")
    # The file is read again, since peft drops the keys that only a later peft knows.
    _refuse_unreproducible(adapter, json.loads((folder / ADAPTER_CONFIG).read_bytes()), type(config)())
    if _names_another_model(config.base_model_name_or_path or "", spec.weights):
        raise InputError(
            f"The adapter {adapter} was trained on {config.base_model_name_or_path}, not on {spec.weights}. "
            f"If they are the same weights, change base_model_name_or_path in its {ADAPTER_CONFIG}."
        )
    return config


def _refuse_unreproducible(adapter: str, settings: dict[str, Any], defaults: Any) -> None:
    def refusal(key: str, feature: str) -> InputError:
        cause = next((text for names, text in _CAUSES.items() if re.fullmatch(names, feature)), _UNKNOWN)
        return InputError(f"{adapter}: its {ADAPTER_CONFIG} sets {key} to {settings[key]!r:.40}: {cause}.")

    if (start := settings.get("init_lora_weights", True)) not in _REPRODUCED_STARTS:
        raise refusal("init_lora_weights", str(start))
    for key in sorted(settings.keys() - _REPRODUCED - _WITHOUT_EFFECT):
        if (settings[key] or None) != (getattr(defaults, key, None) or None):
            raise refusal(key, key)


def _names_another_model(trained_on: str, weights: str) -> bool:
    """Only hub ids can be compared. A copy adds to the name how it is packed: flan-t5-xl-sharded."""
    if trained_on.count("/") != 1 or trained_on.startswith((".", "/")) or Path(weights).is_dir():
        return False
    return len({_PACKAGING.sub("", name.rpartition("/")[2].lower()) for name in (trained_on, weights)}) > 1
