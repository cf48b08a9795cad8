"""Systems that build proofs step by step, and their parts."""

from typing import Literal

from toolkit.specs.base import Spec


class Verifier(Spec):
    kind: Literal["verifier"]


class ProofSystem(Spec):
    kind: Literal["proof_system"]
