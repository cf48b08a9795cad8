"""Systems that choose facts from a corpus."""

from typing import Literal

from toolkit.specs.base import Spec


class Retriever(Spec):
    kind: Literal["retriever"]
