"""Limits on an API model's use: how fast requests go out, and how much they may cost."""

import threading
import time
from collections.abc import Iterable

from toolkit.backends.api_replies import Usage
from toolkit.core.hashing import digest
from toolkit.specs.api_models import ApiModel, Price


class Pacer:
    """Spaces requests evenly within the rate limits, and holds them all back when the server asks."""

    def __init__(self, model: ApiModel) -> None:
        self._request_seconds = 60 / model.requests_per_minute if model.requests_per_minute else 0
        self._token_seconds = 60 / model.tokens_per_minute if model.tokens_per_minute else 0
        self._lock = threading.Lock()
        self._next_turn = 0.0

    def wait_for_turn(self, tokens: int, stop: threading.Event) -> bool:
        """False if `stop` was set first."""
        while not stop.is_set():
            with self._lock:
                now = time.monotonic()
                if (delay := self._next_turn - now) <= 0:
                    self._next_turn = now + max(self._request_seconds, self._token_seconds * tokens)
                    return True
            stop.wait(delay)
        return False

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._next_turn = max(self._next_turn, time.monotonic() + seconds)


def cost(usage: Usage, price: Price) -> float:
    return (usage.prompt_tokens * price.input + usage.output_tokens * price.output) / 1e6


class Budget:
    """What has been paid for, against a model's caps."""

    def __init__(self, model: ApiModel) -> None:
        self._model = model
        self.spent = Usage()

    def cap_passed_by(self, more: Iterable[Usage]) -> str | None:
        """The setting that this much more would exceed, if any."""
        model, usage = self._model, sum(more, self.spent)
        if model.max_total_tokens and usage.total > model.max_total_tokens:
            return f"max_total_tokens={model.max_total_tokens}"
        if model.max_cost and model.price and cost(usage, model.price) > model.max_cost:
            return f"max_cost={model.max_cost:g}"
        return None


_budgets: dict[str, Budget] = {}


def shared_budget(model: ApiModel, url: str) -> Budget:
    """One for a model in this process: a cap must not start afresh with each task, fold or seed."""
    key = digest([url, model.model_dump(include={"model", "price", "max_cost", "max_total_tokens"})])
    return _budgets.setdefault(key, Budget(model))
