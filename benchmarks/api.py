"""How close API models come to their concurrency limit, on a local server with a fixed latency."""

import asyncio
import json
import multiprocessing
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from unittest.mock import patch

from benchmarks.frame import Figure, Settings, race
from toolkit.backends.openai.backend import ApiBackend
from toolkit.core.records import Prompt, Runtime
from toolkit.specs.api_models import ApiModel
from toolkit.specs.generation import Generation

LATENCY = 0.2
_ARTICLE = "The council voted 7 to 2 to spend $1,250,000 on the bridge. " * 20
_BODY = json.dumps({"choices": [{"message": {"content": "7"}, "finish_reason": "stop"}]}).encode()
_REPLY = (
    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(_BODY) + _BODY
)


def run(settings: Settings) -> Iterator[Figure]:
    rounds = settings.size(50, quick=2)
    with _slow_server() as url:
        for concurrency in (16, 64):
            model = ApiModel(kind="openai", model="slow", base_url=url, concurrency=concurrency)
            _ask(model, 1)  # the first request imports the client
            count = rounds * concurrency
            timed = race({"toolkit": partial(_ask, model, count)}, settings.repeats)["toolkit"]
            yield Figure(
                f"API model, {LATENCY * 1000:.0f} ms latency, {concurrency} at once",
                "the concurrency limit",
                timed.seconds,
                rounds * LATENCY,
                items=count,
                target=0.9,
                note=f"{timed.result}/{count} replies, each stored on disk",
            )


def _ask(model: ApiModel, count: int) -> int:
    """With an empty reply cache, so that every request is sent."""
    prompts = [Prompt(f"{number}. {_ARTICLE}") for number in range(count)]
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, TOOLKIT_HOME=home):
        return sum(1 for _ in ApiBackend(model, Runtime()).generate(prompts, Generation()))


@contextmanager
def _slow_server() -> Iterator[str]:
    """In a process of its own, so that it takes no turns from the client's threads."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.get_context("spawn").Process(target=_serve, args=[listener])
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            process.kill()


def _serve(listener: socket.socket) -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                await asyncio.sleep(LATENCY)
                writer.write(_REPLY)

    async def serve() -> None:
        await (await asyncio.start_server(answer, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(serve())
