"""The kinds of model that a YAML file can describe."""

from toolkit.entailment.provers.specs import ProofSystem, Verifier
from toolkit.entailment.retrieval.specs import Retriever
from toolkit.specs.api_models import ApiModel
from toolkit.specs.text_models import TransformersModel

Model = TransformersModel | ApiModel | Retriever | Verifier | ProofSystem

MODEL_KINDS: dict[str, type[Model]] = {
    "transformers": TransformersModel,
    "openai": ApiModel,
    "retriever": Retriever,
    "verifier": Verifier,
    "proof_system": ProofSystem,
}
