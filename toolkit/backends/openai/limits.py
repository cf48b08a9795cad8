"""Limits on an API model's use: how fast requests go out, and how much they may cost."""

import threading
import time

from toolkit.backends.openai.errors import FatalError
from toolkit.backends.openai.replies import Usage
from toolkit.core.hashing import digest
from toolkit.specs.api_models import ApiModel, Price


class RateLimiter:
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

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._next_turn = max(self._next_turn, time.monotonic() + seconds)


def cost(usage: Usage, price: Price) -> float:
    return (usage.prompt_tokens * price.input + usage.output_tokens * price.output) / 1e6


class Budget:
    """What has been paid for and what is in flight, against a model's caps. Safe to share among threads."""

    def __init__(self, model: ApiModel) -> None:
        self._model = model
        self._spent = Usage()
        self._reserved: list[Usage] = []
        self._overrun = Usage()
        """The most that a request has cost beyond its ceiling, on a server that ignores the cap sent."""
        self._settled = threading.Condition()

    def cap_passed_by(self, more: Usage) -> str | None:
        """The setting that this much more would exceed, if any."""
        model, usage = self._model, self._spent + more
        if model.max_total_tokens and usage.total > model.max_total_tokens:
            return f"max_total_tokens={model.max_total_tokens}"
        if model.max_cost and model.price and cost(usage, model.price) > model.max_cost:
            return f"max_cost={model.max_cost:g}"
        return None

    def reserve(self, ceiling: Usage) -> None:
        """Wait until the caps would hold with this request and all in flight at their ceilings."""
        with self._settled:
            while self._model.has_spending_cap and (cap := self._cap_passed_with(ceiling)):
                if not self._reserved:
                    raise FatalError(
                        f"the next request, of up to {(ceiling + self._overrun).total:,} tokens, "
                        f"could pass the cap, {cap}"
                    )
                self._settled.wait()
            self._reserved.append(ceiling)

    def settle(self, ceiling: Usage, billed: Usage) -> None:
        with self._settled:
            self._reserved.remove(ceiling)
            self._spent += billed
            self._overrun = Usage(
                max(self._overrun.prompt_tokens, billed.prompt_tokens - ceiling.prompt_tokens),
                max(self._overrun.output_tokens, billed.output_tokens - ceiling.output_tokens),
            )
            self._settled.notify_all()

    def _cap_passed_with(self, ceiling: Usage) -> str | None:
        return self.cap_passed_by(sum((each + self._overrun for each in [*self._reserved, ceiling]), Usage()))


# One of each for a model in this process: a limit must not start afresh with each task, fold or seed.
_budgets: dict[str, Budget] = {}
_rate_limiters: dict[str, RateLimiter] = {}


def shared_budget(model: ApiModel, url: str) -> Budget:
    key = digest([url, model.model_dump(include={"model", "price", "max_cost", "max_total_tokens"})])
    return _budgets.setdefault(key, Budget(model))


def shared_rate_limiter(model: ApiModel, url: str) -> RateLimiter:
    key = digest([url, model.model, model.requests_per_minute, model.tokens_per_minute])
    return _rate_limiters.setdefault(key, RateLimiter(model))
