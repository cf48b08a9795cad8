"""Learning what an API server accepts before its run begins, so that the run records what is really sent."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, runtime_checkable

from toolkit.core.records import Example
from toolkit.evaluation.planning import Plan, joint_identity
from toolkit.runs.folder import PREDICTIONS, RECORD, read_predictions
from toolkit.runs.writer import holds_same_run, identified


@runtime_checkable
class NegotiatingSystem(Protocol):
    def negotiate(self, examples: Sequence[Example]) -> bool:
        """Settle the identity with any server that it calls. False if it calls none."""


def negotiated(plan: Plan, folder: Path) -> Plan:
    """The plan with its final identity. `folder` is where it would be written as it stands."""
    is_begun = holds_same_run(folder, plan.record)
    saved = read_predictions(folder / PREDICTIONS).values() if is_begun else ()
    # A finished run needs no server, unless reasoning may have left its replies empty.
    if len(saved) == plan.record.n and not any("empty_replies" in each.counts for each in saved):
        return plan
    calls_server = False
    for fold, system in plan.systems.items():
        if isinstance(system, NegotiatingSystem):
            calls_server |= system.negotiate([each for each in plan.dataset.examples if each.fold == fold])
    if not calls_server or (model := joint_identity(plan.systems.values())) == plan.record.model:
        return plan
    if is_begun and not saved:  # An attempt that got no reply must not stand in this run's way.
        (folder / PREDICTIONS).unlink(missing_ok=True)
        (folder / RECORD).unlink()
    return replace(plan, record=identified(plan.record.model_copy(update={"model": model})))
