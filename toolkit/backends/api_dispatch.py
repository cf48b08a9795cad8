"""Many requests at once, within the caps. Each reply is stored the moment that it arrives."""

import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from toolkit.backends.api_client import Client, NotSentError, RequestError, ServerRefusedError
from toolkit.backends.api_limits import Budget
from toolkit.backends.api_replies import Reply, ReplyStore, Request
from toolkit.core.console import say
from toolkit.core.errors import ToolkitError

_FAILURES_IN_A_ROW = 16
"""After this many, the server is taken to be down."""


class Dispatch:
    """The sending of one list of requests."""

    def __init__(
        self, client: Client, store: ReplyStore, budget: Budget, *, concurrency: int, name: str
    ) -> None:
        self._client = client
        self._store = store
        self._budget = budget
        self._concurrency = concurrency
        self._name = name
        self._stop = threading.Event()
        self._in_flight: dict[Future[Reply], Request] = {}
        self._causes: Counter[str] = Counter()
        self._failures_in_a_row = 0

    def replies(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        """All that succeed, as they do. Then, if any is missing, an error that says why."""
        waiting, missing = deque(requests), len(requests)
        with ThreadPoolExecutor(self._concurrency) as pool:
            try:
                self._send_more(waiting, pool)
                while self._in_flight:
                    arrived = list(self._collect())
                    self._send_more(waiting, pool)
                    missing -= len(arrived)
                    yield from arrived
            finally:
                self._stop.set()
                if self._in_flight:
                    say(f"Waiting for {len(self._in_flight)} requests in flight, to keep their replies.")
        if missing:
            causes = [f"{count} failed: {cause}" for cause, count in self._causes.most_common(3)]
            if waiting and (cap := self._budget.cap_passed_by([waiting[0].ceiling])):
                causes.append(f"The next request could pass the cap, {cap}.")
            raise ToolkitError(
                f"{self._name}: {missing:,} of {len(requests):,} requests have no reply.\n  "
                + "\n  ".join(causes)
                + "\nThe replies so far are kept. Run the command again to ask for the rest."
            )

    def _send_more(self, waiting: deque[Request], pool: ThreadPoolExecutor) -> None:
        """Only the reader of the replies sends requests, so none goes out once it has stopped reading."""
        while waiting and len(self._in_flight) < self._concurrency and not self._stop.is_set():
            if self._budget.cap_passed_by(each.ceiling for each in [*self._in_flight.values(), waiting[0]]):
                return
            request = waiting.popleft()
            self._in_flight[pool.submit(self._fetch, request)] = request

    def _fetch(self, request: Request) -> Reply:
        if stored := self._store.get(request.key):  # another process may have paid for it meanwhile
            return stored
        reply = self._client.ask(request, self._stop)
        self._store.put(request.key, reply)
        return reply

    def _collect(self) -> Iterator[tuple[Request, Reply]]:
        for future in wait(self._in_flight, return_when=FIRST_COMPLETED).done:
            request = self._in_flight.pop(future)
            try:
                reply = future.result()
            except NotSentError:
                continue
            except RequestError as error:
                self._causes[str(error)] += 1
                self._failures_in_a_row += 1
                if isinstance(error, ServerRefusedError) or self._failures_in_a_row >= _FAILURES_IN_A_ROW:
                    self._stop.set()
            else:
                self._failures_in_a_row = 0
                self._budget.spent += reply.usage
                yield request, reply
