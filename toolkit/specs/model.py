"""What every kind of model tells the toolkit. A kind is its spec, which names the code that runs it."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, JsonValue, PositiveInt

from toolkit.core.errors import InputError
from toolkit.core.nested import texts
from toolkit.core.records import Engine
from toolkit.core.registry import Registry
from toolkit.specs.base import Spec
from toolkit.specs.task import Prompting, Task

Referent = Literal["models", "tasks", "files"]


class Role(NamedTuple):
    """How a model is asked. Trained weights are kept by the variant, and remember the prompt."""

    variant: str
    prompt: Prompting | None

    @classmethod
    def in_task(cls, task: Task) -> Self:
        return cls(task.trained_as or task.variant, task.prompt)


class Model(Spec):
    kind: str

    # Code is named as `module:name`, so that reading a spec imports none of it.
    system_class: ClassVar[str | None] = None
    """The `System` that runs it. None if it only serves as a part of another model."""
    trainer: ClassVar[str | None] = None
    """A function from a training `Job` to a list of `Trained`."""
    references: ClassVar[Mapping[str, Referent]] = {}
    """The keys, at any depth, that name its parts, the tasks that they learn from, and its files."""
    uses_task_prompt: ClassVar[bool] = False
    calls_api: ClassVar[bool] = False

    def named(self, referent: Referent) -> list[str]:
        values = texts(self.model_dump(mode="json"))
        return [name for keys, name in values if self.references.get(keys[-1]) == referent]

    @property
    def is_used_as_is(self) -> bool:
        """Whether `eval --train` is a mistake, because the name never stands for trained weights."""
        return self.trainer is None

    @property
    def task_changes(self) -> dict[str, Any]:
        """The task's values that it replaces, by dotted key."""
        return {}

    @property
    def weight_keys(self) -> tuple[str, ...]:
        """Setting one of these makes it another model than its name says."""
        return ("weights", "revision", "model", "adapter")

    def for_training(self, overrides: Mapping[str, Any], *, has_out: bool) -> "Model":
        """The model under whose name the result of `toolkit train` is kept."""
        if self.trainer is None:
            cause = "runs on a server" if self.calls_api else f"is of kind {self.kind}"
            raise InputError(f"{self.name} {cause}, and cannot be trained here.")
        return self

    def on_engine(self, engine: Engine) -> Self:
        if engine != "auto":
            raise InputError(
                f"--engine {engine} is for a transformers model that is named or in a file, and {self.name} "
                f"is of kind {self.kind}. For a part of a model, set `engine` in the part's own file."
            )
        return self

    def after_training(self) -> Self:
        return self

    @classmethod
    def part_roles(cls, spec: Mapping[str, Any]) -> list[Role]:
        """How the model of a run's recorded spec asks its parts."""
        return []

    @classmethod
    def decodings(cls, identity: Mapping[str, Any], task: Task) -> Iterator[tuple[Any, Any]]:
        """The identity and the decoding settings of each text model in a run's recorded identity."""
        if cls.uses_task_prompt:
            yield identity, task.generation.model_dump()


class TextModel(Model):
    generation: dict[str, Any] = Field(default_factory=dict)
    """Decoding settings that replace the task's, such as a longer cap for a model that thinks aloud."""
    max_input_tokens: PositiveInt | None = None
    """Longer prompts are shortened. By default, what the architecture allows."""
    template_arguments: dict[str, JsonValue] = Field(default_factory=dict, exclude_if=lambda given: not given)
    """For the chat template, such as {enable_thinking: false}. A server gets them as chat_template_kwargs."""
    training_data: str = ""
    """What the weights were trained on, in words, for the leaderboard."""

    backend_factory: ClassVar[str]
    """Makes its `Backend` from the spec and a `Runtime`."""
    system_class = "toolkit.systems.prompted:PromptedSystem"
    uses_task_prompt = True

    @property
    def task_changes(self) -> dict[str, Any]:
        return {f"generation.{key}": value for key, value in self.generation.items()}


MODEL_KINDS: Registry[type[Model]] = Registry("toolkit.model_kinds", "kind of model")


def recorded_kind(spec: Mapping[str, Any] | None) -> type[Model]:
    """Of a run's model. A function, or a model whose package is gone, is taken for a text model."""
    return MODEL_KINDS.get(str(spec.get("kind")), TextModel) if spec else TextModel
