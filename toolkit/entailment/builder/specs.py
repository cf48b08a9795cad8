"""The system that builds proofs by scoring leaves and steps, and its step scorer."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field

from toolkit.specs.base import Reference, Strict
from toolkit.specs.generation import Generation
from toolkit.specs.model import Model, Referent, Role
from toolkit.specs.recipe import Recipe
from toolkit.specs.task import Prompting

Leaves = Literal["all", "selected", "retrieved"]
SCORER_ROLE = Role("default", None)
WRITER_ROLE = Role("conclusion", Prompting(template="conclusion"))


def selector_role(leaves: Leaves) -> Role:
    return Role(leaves, None)


class StepScorer(Model):
    """Small networks that rank the possible steps of a proof. They also serve as a verifier."""

    kind: Literal["step_scorer"]
    retriever: Reference = "tree-retriever"
    """One with `method: ranker`. Its encoders and training trees give the features."""
    trained_on: Reference = "entailmentbank_task1"
    """The task whose proofs it learns from, whichever task it is used on."""
    networks: int = Field(default=3, ge=1, le=32)
    """How many are trained and averaged."""
    recipes: dict[str, Recipe] = Field(default_factory=dict)

    trainer = "toolkit.entailment.builder.training:train_step_scorer"
    references: ClassVar[Mapping[str, Referent]] = {"retriever": "models", "trained_on": "tasks"}


class Decoding(Strict):
    beam_width: int = Field(default=16, ge=1, le=256)
    """Forests kept for each set of leaves."""
    leaf_sets: int = Field(default=24, ge=1, le=256)
    """How many of the selector's sets are drawn to get trees."""
    leaves_weight: float = Field(default=1, ge=0, allow_inf_nan=False)
    """The tree with the highest expected Steps-F1, plus this times the expected Leaves-F1, is chosen."""


class TreeBuilder(Model):
    kind: Literal["tree_builder"]
    step_scorer: Reference
    writer: Reference
    """A text model. It writes each intermediate conclusion from its premises."""
    generation: Generation = Generation(max_new_tokens=64)
    """Of the writer, whose own `generation` values replace these."""
    leaves: dict[str, Leaves] = Field(default_factory=dict)
    """By task: `all` the sentences of the context, those `selected` from it (the default), or those
    selected from the facts `retrieved` by the step scorer's retriever."""
    decoding: Decoding = Decoding()
    recipes: dict[str, Recipe] = Field(default_factory=dict)
    """Of the leaf selector."""

    system_class = "toolkit.entailment.builder.system:BuildingSystem"
    trainer = "toolkit.entailment.builder.training:train_builder"
    references: ClassVar[Mapping[str, Referent]] = {"step_scorer": "models", "writer": "models"}

    @classmethod
    def part_roles(cls, spec: Mapping[str, Any]) -> list[Role]:
        return [SCORER_ROLE, WRITER_ROLE]

    def leaves_on(self, task: str) -> Leaves:
        return self.leaves.get(task, "selected")
