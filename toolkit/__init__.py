"""Evaluate reasoning in language models.

>>> import toolkit
>>> run = toolkit.evaluate("numhg_reasoning", "flan-t5-small", split="sample")
>>> run.metrics["accuracy"].value
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolkit.analysis.comparison import compare as compare
    from toolkit.analysis.every_eval_ever import export_every_eval_ever as export_every_eval_ever
    from toolkit.analysis.gate import check as check
    from toolkit.analysis.reporting import report as report
    from toolkit.core.errors import InputError as InputError
    from toolkit.core.errors import ToolkitError as ToolkitError
    from toolkit.evaluation.evaluate import evaluate as evaluate
    from toolkit.evaluation.evaluate import evaluate_all as evaluate_all
    from toolkit.evaluation.score import score as score
    from toolkit.leaderboard.board import load_leaderboard as load_leaderboard
    from toolkit.leaderboard.site import build_site as build_site
    from toolkit.leaderboard.submitting import submit as submit
    from toolkit.leaderboard.verification import verify_leaderboard as verify_leaderboard
    from toolkit.runs.exporting import export as export
    from toolkit.runs.folder import Run as Run
    from toolkit.runs.folder import load_run as load_run
    from toolkit.systems.functions import FunctionModel as FunctionModel
    from toolkit.training.train import train as train

# Each is imported on first use, so that the commands that need no torch start without it.
_MODULES = {
    "InputError": "core.errors",
    "ToolkitError": "core.errors",
    "evaluate": "evaluation.evaluate",
    "evaluate_all": "evaluation.evaluate",
    "FunctionModel": "systems.functions",
    "score": "evaluation.score",
    "export": "runs.exporting",
    "export_every_eval_ever": "analysis.every_eval_ever",
    "Run": "runs.folder",
    "load_run": "runs.folder",
    "train": "training.train",
    "report": "analysis.reporting",
    "compare": "analysis.comparison",
    "check": "analysis.gate",
    "submit": "leaderboard.submitting",
    "load_leaderboard": "leaderboard.board",
    "verify_leaderboard": "leaderboard.verification",
    "build_site": "leaderboard.site",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'toolkit' has no attribute '{name}'")
    return getattr(import_module(f"toolkit.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(_MODULES)
