"""Models that take text and give text, on this machine."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.core.records import Engine, Precision
from toolkit.specs.base import Reference, Strict
from toolkit.specs.lookup import load_model, spec_names
from toolkit.specs.model import Model, Referent, TextModel
from toolkit.specs.recipe import Recipe, Tuning


class PublishedAdapter(Strict):
    adapter: Reference
    """A hub id or a folder."""
    revision: str | None = None
    variant: str = "default"
    """The variant of the task that it was trained on."""


class VllmSettings(Strict):
    """All but `startup_timeout` are the options of `vllm serve` with these names."""

    tensor_parallel_size: PositiveInt = 1
    """The number of GPUs that the model is split over."""
    gpu_memory_utilization: float | None = Field(default=None, gt=0, le=1)
    max_model_len: PositiveInt | None = None
    """The most tokens in a prompt and its output. By default, as many as the model and the memory allow."""
    block_size: PositiveInt | None = None
    """Prompts share their common beginning in blocks of this many tokens."""
    enforce_eager: bool = False
    """No compilation: a quicker start, and slower steps."""
    startup_timeout: PositiveFloat = 3600
    """In seconds."""


class TransformersModel(TextModel):
    kind: Literal["transformers"] = "transformers"
    weights: Reference
    """A hub id or a folder."""
    revision: str | None = None
    adapter: Reference | None = None
    """A peft adapter: a hub id or a folder."""
    adapter_revision: str | None = None
    dtype: Precision | None = None
    """By default bfloat16 on CUDA and float32 on the CPU."""
    quantization: Literal["int8"] | None = None
    engine: Engine = "auto"
    """`auto` uses the toolkit's engines where they apply, `generate` transformers' loop, and `vllm` vLLM."""
    # Left out of a dump when unset, so that it is no part of other models' identities.
    vllm: VllmSettings | None = Field(default=None, exclude_if=lambda settings: settings is None)
    """For `engine: vllm`."""
    batch_size: PositiveInt | None = None
    """The most rows decoded together. By default, chosen from the size of the memory."""
    chat: bool | None = None
    """Whether to apply the chat template. By default, if the tokenizer has one."""
    trust_remote_code: bool = False
    parameters: PositiveInt | None = None
    """Their number, so that a model too large for the machine is refused before any download."""
    tuning: Tuning | None = None
    """If set, the name stands for what `toolkit train` makes of these weights, never for the base model."""
    published: dict[str, PublishedAdapter] = Field(default_factory=dict, exclude=True)
    """By task: the adapter that the name stands for until `toolkit train` has made one here."""
    recipes: dict[str, Recipe] = Field(default_factory=dict)
    """Their values replace those of the task's recipe of the same name."""

    system_class = "toolkit.systems.prompted:TransformersSystem"
    backend_factory = "toolkit.backends.opening:open_local"
    trainer = "toolkit.training.text:train_on_prompts"
    references: ClassVar[Mapping[str, Referent]] = {"weights": "files", "adapter": "files"}

    @property
    def awaits_training(self) -> bool:
        return self.tuning is not None and self.adapter is None

    @property
    def uses_lora(self) -> bool:
        return self.tuning is not None and self.tuning.method == "lora"

    @property
    def is_used_as_is(self) -> bool:
        return self.tuning is None

    @property
    def weight_keys(self) -> tuple[str, ...]:
        """A -lora name stands for any adapter of its base."""
        return ("weights", "revision") if self.uses_lora else super().weight_keys

    def for_training(self, overrides: Mapping[str, Any], *, has_out: bool) -> Model:
        """A pretrained name keeps its meaning, so what is trained from it needs another name, or a folder."""
        if self.tuning:
            return self
        names = spec_names("models")
        if (tuned_name := f"{self.name}-ft") in names:
            tuned, start = load_model(tuned_name, overrides), {"kind", "weights", "revision", "adapter"}
            if not tuned.is_used_as_is and tuned.model_dump(include=start) == self.model_dump(include=start):
                say(f"{self.name} stays the pretrained model. The result is called {tuned_name}.")
                return tuned
        if not has_out:
            tuned_names = [name for name in names if name.startswith(f"{self.name}-lora")]
            choice = " or ".join(tuned_names) or "a model whose YAML file has `tuning`"
            raise InputError(
                f"Training never changes what {self.name} means. Name a folder for the result with --out, "
                f"or train {choice}."
            )
        method = "lora" if self.adapter or self.quantization else "full"
        return self.model_copy(update={"tuning": Tuning(method=method)})

    def on_engine(self, engine: Engine) -> Self:
        return self.model_copy(update={"engine": engine})

    def after_training(self) -> Self:
        """The result is scored, not the adapter that it started from."""
        return self.model_copy(update={"adapter": None, "adapter_revision": None})

    @model_validator(mode="after")
    def _publishes_only_adapters(self) -> Self:
        if self.published and not self.uses_lora:
            raise ValueError("`published` names adapters, so it needs `tuning: {method: lora}`")
        return self
