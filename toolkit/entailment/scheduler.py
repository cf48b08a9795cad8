"""Advancing many proofs at once, so that each model sees full batches.

The work on one proof is a generator. It yields a request whenever it needs a model, and is sent the answers.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

Question = TypeVar("Question")
Answer = TypeVar("Answer")
Result = TypeVar("Result")

Service = Callable[[Sequence[Question]], Sequence[Answer]]
Resumable = Generator[tuple[Service[Any, Any], Sequence[Any]], list[Any], Result]


def ask(service: Service[Question, Answer], questions: Sequence[Question]) -> Resumable[list[Answer]]:
    """Within a generator: `answers = yield from ask(service, questions)`."""
    return (yield service, questions) if questions else []


def run_batched(generators: Sequence[Resumable[Result]]) -> Iterator[tuple[int, Result]]:
    """Each generator's position and result, as they finish. The service with the longest queue goes first."""
    queues: dict[Service[Any, Any], dict[int, Sequence[Any]]] = defaultdict(dict)
    ready: dict[int, Any] = dict.fromkeys(range(len(generators)))
    while True:
        for position, answers in ready.items():
            try:
                service, questions = generators[position].send(answers)
                queues[service][position] = questions
            except StopIteration as finished:
                yield position, finished.value
        if not queues:
            return
        service = max(queues, key=lambda waited_for: len(queues[waited_for]))
        queue = queues.pop(service)
        given = iter(service([question for questions in queue.values() for question in questions]))
        ready = {position: list(islice(given, len(questions))) for position, questions in queue.items()}
