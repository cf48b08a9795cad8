"""What the engines' self-checks share."""

import torch

LOG_PROBABILITY_ERROR = {torch.float32: 0.01, torch.bfloat16: 0.25}
"""Several times the rounding that a sound engine shows."""


class MismatchError(Exception):
    """The engine's result is not that of transformers."""


def require_close(what: str, error: float, tolerance: float) -> None:
    if not error <= tolerance:  # NaN fails too
        raise MismatchError(f"{what} differ from those of transformers by {error:.3g}.")
