"""Renumbering the sentences that a proof is built from."""

import re
from collections.abc import Mapping
from random import Random
from typing import Any

from toolkit.core.errors import InputError
from toolkit.data.perturbations import Perturbation, derangement
from toolkit.specs.task import Task

_SENTENCE_ID = re.compile(r"\bsent\d+\b")


class RenumberSentences(Perturbation):
    """Moves every sentence to another's id and place."""

    context: str = "context"
    proof: str | None = "proof"
    """None if the gold proof names other sentences than those shown."""

    def change(self, fields: Mapping[str, Any], task: Task, random: Random) -> Mapping[str, Any]:
        if not isinstance(context := fields[self.context], Mapping):
            raise InputError(f"'{self.context}' should hold sentences by id, not {context!r:.60}.")
        if len(ids := list(context)) < 2:
            return {}
        renamed = {ids[old]: new for old, new in zip(derangement(len(ids), random), ids, strict=True)}
        changes: dict[str, Any] = {self.context: {new: context[old] for old, new in renamed.items()}}
        if self.proof:
            changes[self.proof] = _SENTENCE_ID.sub(lambda id: renamed.get(id[0], id[0]), fields[self.proof])
        return changes
