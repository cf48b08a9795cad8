"""One request to an OpenAI-compatible server: it gives a checked reply, or says why not."""

import random
import threading
import time
from email.utils import mktime_tz, parsedate_tz

import httpx2
import openai
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from toolkit.backends.api_limits import Pacer
from toolkit.backends.api_replies import Reply, Request, Usage, estimate_tokens
from toolkit.backends.api_server import Server
from toolkit.specs.api_models import ApiModel

MAX_REPLY_BYTES = 16 * 2**20
_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 30
_LONGEST_HOLD_SECONDS = 600


class RequestError(Exception):
    """There is no reply. The message holds no secret."""


class PassingError(RequestError):
    """The same request may yet succeed."""


class ServerRefusedError(RequestError):
    """No other request would fare better."""


class NotSentError(RequestError):
    """The work stopped before this request's turn."""


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    text: str | None = None
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None


class _Body(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    model: str | None = None


class Client:
    """Safe to share among threads.

    The openai client's own retries are off: they cannot be interrupted, do not hold back the other
    threads after a 429, and take any status 200 for a reply.
    """

    def __init__(self, model: ApiModel, server: Server) -> None:
        self._model = model
        self._server = server
        self._pacer = Pacer(model)
        connection = openai.DefaultHttpxClient(
            event_hooks={"request": [lambda request: server.sign(request.headers)]},
            follow_redirects=False,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=model.concurrency),
        )
        client = openai.OpenAI(
            base_url=server.url,
            api_key="set-by-sign",  # without one, the client would read OpenAI's from the environment
            max_retries=0,
            timeout=httpx2.Timeout(model.timeout, connect=min(model.timeout, 10)),
            http_client=connection,
        )
        resource = client.chat.completions if model.endpoint == "chat" else client.completions
        self._create = resource.with_streaming_response.create

    def ask(self, request: Request, stop: threading.Event) -> Reply:
        for attempt in range(self._model.retries):
            try:
                return self._ask_once(request, stop)
            except PassingError:
                backoff = min(_FIRST_BACKOFF_SECONDS * 2**attempt, _LONGEST_BACKOFF_SECONDS)
                stop.wait(backoff * random.uniform(0.5, 1))
        return self._ask_once(request, stop)

    def _ask_once(self, request: Request, stop: threading.Event) -> Reply:
        if not self._pacer.wait_for_turn(request.estimate.total, stop):
            raise NotSentError
        try:
            return self._read(self._post(request), request)
        except openai.APIStatusError as error:
            raise self._explain_status(error) from None
        except (openai.APITimeoutError, httpx2.TimeoutException, TimeoutError):
            raise PassingError(f"no reply within {self._model.timeout:g} seconds") from None
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            raise PassingError(f"the connection failed ({self._quote(error.__cause__ or error)})") from None

    def _post(self, request: Request) -> bytes:
        # The client's timeout is for each read, so a server that sends a trickle would never reach it.
        deadline = time.monotonic() + self._model.timeout
        others = dict(request.body)
        required = {name: others.pop(name) for name in ("model", "messages", "prompt") if name in others}
        content = bytearray()
        with self._create(**required, extra_body=others) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(content) > MAX_REPLY_BYTES:
                    raise RequestError(f"the reply is over the limit of {MAX_REPLY_BYTES:,} bytes")
        return bytes(content)

    def _read(self, content: bytes, request: Request) -> Reply:
        try:
            body = _Body.model_validate_json(content)
        except ValidationError:
            shown = self._quote(content.decode(errors="replace")) or "an empty body"
            raise PassingError(f"the reply is not a completion: {shown}") from None
        text = self._server.redact(_answer_in(body.choices[0]))
        counted = body.usage or _Usage()
        read, written = counted.prompt_tokens, counted.completion_tokens
        return Reply(
            text=text,
            capped=body.choices[0].finish_reason == "length",
            usage=Usage(
                request.estimate.prompt_tokens if read is None else read,
                estimate_tokens(text) if written is None else written,
            ),
            usage_is_estimated=read is None or written is None,
            served_by=body.model and self._server.redact(body.model),
        )

    def _explain_status(self, error: openai.APIStatusError) -> RequestError:
        status = error.status_code
        if status == 401:  # its text often quotes a part of the key, which cannot be recognised
            variable = self._server.key_variable
            advice = f"check {variable}" if variable else "name the variable with its key in api_key_env"
            return ServerRefusedError(f"status 401, not authorised: {advice}")
        detail = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        message = f"status {status}: {self._quote(detail or error.response.reason_phrase)}"
        if status < 400 or status in (402, 403, 404, 405) or error.code == "insufficient_quota":
            return ServerRefusedError(message)
        if status < 500 and status not in (408, 409, 429):
            return RequestError(message)
        if (wait := _requested_wait(error.response.headers)) > _LONGEST_HOLD_SECONDS:
            return ServerRefusedError(f"{message} (it asks for a wait of {wait:,.0f} seconds)")
        self._pacer.hold(wait)
        return PassingError(message)

    def _quote(self, detail: object) -> str:
        """A server's words, without secrets or anything that a terminal would obey."""
        text = " ".join(self._server.redact(str(detail)).split())[:300]
        return "".join(filter(str.isprintable, text))


def _answer_in(choice: _Choice) -> str:
    """What the model wrote. It may write nothing, but then the server must say that it ended."""
    text = choice.message.refusal or choice.message.content if choice.message else choice.text
    reason = choice.finish_reason
    if reason == "content_filter":
        raise RequestError("the server's content filter withheld the reply")
    if reason in ("error", "abort", "aborted", "cancelled"):
        raise PassingError(f"the server broke off its reply ({reason})")
    if text or reason == "length" or (text == "" and reason):
        return text or ""
    raise PassingError("the reply has no text")


def _requested_wait(headers: httpx2.Headers) -> float:
    """Retry-After in seconds, whether given as milliseconds, seconds or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if (value := headers.get(name, "")).replace(".", "", 1).isdecimal():
            return float(value) * unit
    date = parsedate_tz(headers.get("retry-after"))
    return mktime_tz(date) - time.time() if date else 0
