"""From a model's spec to the system that runs it on a task."""

from functools import partial

from toolkit.backends.opening import open_backend
from toolkit.core.errors import InputError
from toolkit.core.records import Runtime
from toolkit.data.examples import training_examples
from toolkit.entailment.provers.specs import ProofSystem, Verifier
from toolkit.entailment.retrieval.specs import Retriever
from toolkit.prompting.prompts import PromptBuilder
from toolkit.specs.model import Model
from toolkit.specs.task import Task
from toolkit.specs.text_models import TransformersModel
from toolkit.systems.interface import System
from toolkit.systems.prompted import PromptedSystem
from toolkit.systems.supplied import SuppliedModel
from toolkit.training.store import resolve_trained


def build_system(
    task: Task, model: Model | SuppliedModel, split: str, runtime: Runtime, fold: int | None = None
) -> System:
    if isinstance(model, Verifier):
        raise InputError(f"{model.name} is a verifier. It runs as a part of a proof system.")
    if isinstance(model, Retriever):
        from toolkit.entailment.retrieval.system import RetrievingSystem

        _require_answers(task, "facts", f"{model.name} retrieves facts")
        return RetrievingSystem(task, model, split, runtime)
    if isinstance(model, ProofSystem):
        from toolkit.entailment.provers.system import ProvingSystem

        _require_answers(task, "proof", f"{model.name} builds proofs")
        return ProvingSystem(task, model, split, runtime)

    pool = partial(training_examples, task, split, data_dir=runtime.data_dir, fold=fold)
    builder, trained = PromptBuilder(task, pool, runtime), None
    if isinstance(model, TransformersModel):
        model, trained = resolve_trained(model, task, split, fold, runtime.training_seed)
    backend = model.backend if isinstance(model, SuppliedModel) else open_backend(model, runtime)
    return PromptedSystem(task, backend, builder, trained)


def _require_answers(task: Task, answer_type: str, ability: str) -> None:
    if task.answer.type != answer_type:
        raise InputError(f"{ability}, which is not what {task.name} asks for.")
