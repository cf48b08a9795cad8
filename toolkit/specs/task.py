"""A task: what the data is, how it is prompted and how it is scored."""

import re
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from toolkit.core.errors import did_you_mean
from toolkit.core.files import split_part
from toolkit.core.registry import Registry
from toolkit.specs.base import Reference, Spec, Strict
from toolkit.specs.documents import WrittenList
from toolkit.specs.generation import Generation
from toolkit.specs.recipe import Recipe

ANSWER_TYPES: Registry[Any] = Registry("toolkit.answer_types", "answer type")
"""Subclasses of `toolkit.answers.interface.AnswerType`."""
ModelStyle = Literal["base", "chat", "thinking"]
"""A model continues text, replies in a chat, or thinks before it replies."""


class HubSource(Strict):
    """A file of a Hugging Face data set repository or, without `file`, one of its splits."""

    repository: str
    revision: str
    file: str | None = None
    config: str | None = None
    split: str | None = None

    @model_validator(mode="after")
    def _names_rows(self) -> Self:
        if not (self.file or self.split):
            raise ValueError("name a file or a split")
        return self


class Source(Strict):
    """Where rows come from. A bare string is a path."""

    path: str
    """Looked for under the data folder, beside the YAML file, then among the downloads."""
    part: str | None = Field(default=None, exclude_if=lambda part: part is None)
    """The sheet, or the dotted key of a JSON object, that holds the rows. Also written as `path#part`."""
    url: str | None = None
    sha256: str | None = None
    git_blob: str | None = None
    """The file's git blob id, as a checksum."""
    hub: HubSource | None = None
    fingerprint: str | None = None
    """Of the official content, so that a stand-in is shown as one."""
    hint: str = ""
    """How to get a file that cannot be downloaded."""

    @property
    def has_address(self) -> bool:
        return bool(self.url or self.hub)

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(hub := value.get("hub"), dict):
            file = hub.get("file") or f"{hub.get('split')}.parquet"
            value = {"path": f"{hub.get('repository')}/{file}"} | value
        if isinstance(value, str):
            value = {"path": value}
        if isinstance(value, dict) and isinstance(value.get("path"), str):
            path, part = split_part(value["path"])
            return value | {"path": path, "part": part or value.get("part")}
        return value

    @model_validator(mode="after")
    def _is_pinned(self) -> Self:
        if self.url and not (self.sha256 or self.git_blob):
            raise ValueError("a url needs a checksum: sha256 or git_blob")
        return self


class Join(Strict):
    """Fields taken from the same split of another task."""

    task: str
    fields: dict[str, str]
    """The new field's name, and its name in the other task."""
    key: str | None = None
    """Each new field lists the values of all rows equal in this field. Without it, rows pair by position."""


class Data(Strict):
    splits: dict[str, Source]
    """`train` feeds training and demonstrations; `sample_train` does so for the `sample` split."""
    default_split: str = "test"
    fields: dict[str, str] = Field(default_factory=dict)
    """A name for templates, and its column (`choices.0.text` reaches inside). By default, all columns."""
    identity: tuple[str, ...] = ()
    """The fields that make two rows the same item. By default, those that the prompt shows."""
    folds: PositiveInt | None = None
    """Cross-validate the default split in this many contiguous folds."""
    join: Join | None = None
    corpus: Source | None = None
    """The facts to retrieve from: a JSON object of id to text."""
    sample_corpus: Source | None = None
    licence: str = ""

    @model_validator(mode="after")
    def _has_default_split(self) -> Self:
        if self.default_split not in self.splits:
            hint = did_you_mean(self.default_split, self.splits)
            raise ValueError(f"default_split '{self.default_split}' is not among the splits. {hint}")
        return self


class Demonstrations(Strict):
    k: NonNegativeInt = 0
    select: Literal["fixed", "random", "similar"] = "fixed"
    """`fixed` takes `rows`, or the first training rows; `random` draws per example, by the seed."""
    rows: tuple[dict[str, Any], ...] = ()
    """Written out, with the task's field names."""
    template: str | None = None
    """By default, the query's."""
    encoder: Reference = "sentence-transformers/all-mpnet-base-v2"
    by: str | None = None
    """The field or Jinja expression that `similar` compares. By default, the rendered query."""
    pool: PositiveInt | None = None
    """Choose among only the first training rows."""

    @field_validator("rows")
    @classmethod
    def _like_data(cls, rows: tuple[dict[str, Any], ...]) -> tuple[dict[str, Any], ...]:
        return tuple(map(_numbers_as_text, rows))


def _numbers_as_text(value: Any) -> Any:
    """As in a data file's rows."""
    if isinstance(value, dict):
        return {key: _numbers_as_text(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_numbers_as_text(inner) for inner in value]
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


class Prompting(Strict):
    """Jinja templates over the task's fields."""

    template: str
    instruction: str = ""
    """Stands once, before any demonstrations. A chat model's system message."""
    answer_format: str = Field(default="", exclude_if=lambda text: not text)
    """Follows each query, and says in what form to answer."""
    target: str = "{{ gold }}"
    """What a model should write: the answer in training and in demonstrations."""
    demonstrations: Demonstrations = Demonstrations()
    max_tokens: PositiveInt | None = None
    shorten: str | None = None
    """The field that is cut when a prompt is too long even without demonstrations."""


class Answer(Strict):
    """What is right, and how an output is read."""

    gold: str
    """A template over the task's fields."""
    type: str = "text"
    """`text`, `numeral`, `label` (the default if there are labels), `proof`, `facts`, or an installed one."""
    labels: tuple[str, ...] = ()
    aliases: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Other words for a label, such as {Uncertain: [Unknown]}."""
    options: str | None = None
    """An expression that lists the texts of the options that `labels` stand for."""
    choose: Literal["generate", "likelihood"] = "generate"
    marker: str | None = None
    """The phrase that the answer follows."""
    pattern: str | None = None
    """A regular expression whose last match, or its group, is the answer."""
    calculator: bool = False
    """Correct the output's equations before reading it."""

    @model_validator(mode="before")
    @classmethod
    def _infer_type(cls, value: Any) -> Any:
        return {"type": "label"} | value if isinstance(value, dict) and value.get("labels") else value

    @field_validator("labels", mode="before")
    @classmethod
    def _as_text(cls, labels: Any) -> Any:
        if isinstance(labels, WrittenList):
            return labels.texts
        if not isinstance(labels, list):
            return labels
        return [str(label).lower() if isinstance(label, bool) else label for label in labels]

    @field_validator("type")
    @classmethod
    def _is_registered(cls, name: str) -> str:
        if name not in ANSWER_TYPES:
            raise ValueError(f"there is no answer type '{name}'. {did_you_mean(name, ANSWER_TYPES)}")
        return name

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _has_labels(self) -> Self:
        if not self.labels and (self.type == "label" or self.choose == "likelihood"):
            raise ValueError("labels are needed to read or choose a label")
        meanings = {label.casefold(): label for label in self.labels}
        for label, aliases in self.aliases.items():
            if label not in self.labels:
                raise ValueError(f"aliases: '{label}' is not a label. {did_you_mean(label, self.labels)}")
            for alias in aliases:
                if not alias.strip() or meanings.setdefault(alias.casefold(), label) != label:
                    raise ValueError(f"aliases: '{alias}' is empty, or names two labels.")
        return self


class StyleDefaults(Strict):
    """They change how a model is asked, never what counts as right."""

    prompt: dict[str, Any] = Field(default_factory=dict)
    generation: dict[str, Any] = Field(default_factory=dict)


class Task(Spec):
    data: Data
    prompt: Prompting | None = None
    answer: Answer
    generation: Generation = Generation()
    metrics: tuple[Reference, ...] = ("accuracy",)
    main_metric: str = "accuracy"
    """A key of one of the metrics."""
    slices: dict[str, str] = Field(default_factory=dict)
    """Templates that sort examples into the groups of a report."""
    perturbations: dict[str, dict[str, Any]] | None = Field(default=None, exclude_if=lambda given: not given)
    """Those that `--perturb` can name, each with its settings."""
    recipes: dict[str, Recipe] = Field(default_factory=dict)
    variant: str = "default"
    """The variant in force. In a file, the one used without `--variant`."""
    variants: dict[str, dict[str, Any]] | None = Field(default=None, exclude=True)
    """Named changes to this spec."""
    defaults_for: dict[ModelStyle, StyleDefaults | None] | None = Field(default=None, exclude=True)
    """Changes for untrained models of each style. A thinking model also gets those for `chat`."""
    adapted_to: ModelStyle | None = Field(default=None, exclude_if=lambda style: style is None)
    """Set on loading: the style whose defaults are in force."""
    trained_as: str | None = None
    """The variant whose trained weights this one uses, if it only reads outputs differently."""


class Group(Spec):
    """Tasks that run together, with an overall score: the mean of their main metrics."""

    tasks: tuple[Reference, ...]
