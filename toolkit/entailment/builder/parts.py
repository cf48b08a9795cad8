"""The models that a tree builder names."""

from toolkit.core.errors import InputError
from toolkit.entailment.builder.specs import StepScorer, TreeBuilder
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.lookup import load_model


def scorer_and_writer(system: TreeBuilder) -> tuple[StepScorer, TransformersModel]:
    scorer, writer = load_model(system.step_scorer), load_model(system.writer)
    if not isinstance(scorer, StepScorer):
        raise InputError(f"step_scorer: {scorer.name} is not a step scorer.")
    if not isinstance(writer, TransformersModel):
        raise InputError(f"writer: {writer.name} is not a local text model.")
    return scorer, writer
