"""Many requests at once. Each reply is cached the moment that it arrives."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from toolkit.backends.interface import Failure
from toolkit.backends.openai.cache import Cache
from toolkit.backends.openai.client import Client
from toolkit.backends.openai.errors import FatalError, RequestError
from toolkit.backends.openai.replies import Reply
from toolkit.backends.openai.requests import ApiRequest
from toolkit.core.console import say

_FAILURES_BEFORE_PROBE = 16

_streaks: dict[tuple[str, str], dict[str, ApiRequest]] = defaultdict(dict)
"""A model's requests that have failed since its last reply, over all blocks, folds and tasks."""


class Scheduler:
    """The sending of one list of requests to one model."""

    def __init__(self, client: Client, cache: Cache, requests: Sequence[ApiRequest]) -> None:
        self._client = client
        self._cache = cache
        self._concurrency = requests[0].model.concurrency
        self._streak = _streaks[requests[0].url, requests[0].model.model]
        self._waiting = deque(requests)
        self._in_flight: dict[Future[Reply], ApiRequest] = {}
        self._failures: list[tuple[ApiRequest, Failure]] = []
        self._stop = threading.Event()
        self._fatal: FatalError | None = None

    def run(self) -> Iterator[tuple[ApiRequest, Reply | Failure]]:
        """Replies as they arrive. Failures come last, once it is clear that not every request fails."""
        with ThreadPoolExecutor(self._concurrency) as pool:
            try:
                self._send_more(pool)
                while self._in_flight:
                    arrived = list(self._collect())
                    self._send_more(pool)
                    yield from arrived
            finally:
                self._stop.set()
                if self._in_flight:
                    say(f"Waiting for {len(self._in_flight)} requests in flight, to keep their replies.")
        if self._fatal:
            self._streak.clear()
            raise self._fatal
        yield from self._failures

    def _send_more(self, pool: ThreadPoolExecutor) -> None:
        """Only the reader of the replies sends requests, so none goes out once it has stopped reading."""
        if len(self._streak) >= _FAILURES_BEFORE_PROBE:
            if self._in_flight or self._fatal:
                return
            self._probe()
        while self._waiting and len(self._in_flight) < self._concurrency and not self._stop.is_set():
            request = self._waiting.popleft()
            self._in_flight[pool.submit(self._fetch, request)] = request

    def _fetch(self, request: ApiRequest) -> Reply:
        if cached := self._cache.get(request.key, Reply):  # another process may have paid for it meanwhile
            return cached
        reply = self._client.ask(request, self._stop)
        self._cache.put(request.key, reply)
        return reply

    def _collect(self) -> Iterator[tuple[ApiRequest, Reply]]:
        for future in wait(self._in_flight, return_when=FIRST_COMPLETED).done:
            request = self._in_flight.pop(future)
            try:
                reply = future.result()
            except FatalError as error:
                self._give_up(error)
            except RequestError as error:
                self._failures.append((request, error.failure))
                if error.failure.kind == "unanswered" or not self._cache.was_refused(request.key):
                    self._streak[request.key] = request
            else:
                self._end_streak()
                yield request, reply

    def _probe(self) -> None:
        """Only a harmless request can tell a series of bad rows from a bad key, setting or server."""
        try:
            self._client.ask(next(reversed(self._streak.values())).probe(), self._stop)
        except FatalError as error:
            self._give_up(error)
        except RequestError as error:
            failed = f"{len(self._streak)} requests in a row failed, and so did a test request"
            self._give_up(FatalError(f"{failed}: {error}"))
        else:
            self._end_streak()

    def _end_streak(self) -> None:
        while self._streak:
            self._cache.mark_refused(self._streak.popitem()[0])

    def _give_up(self, error: FatalError) -> None:
        """The first error is the cause. Requests that still await their turn then fail too."""
        self._fatal = self._fatal or error
        self._stop.set()
