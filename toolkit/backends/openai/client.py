"""One request to an OpenAI-compatible server: it gives a checked reply, or says why not."""

import json
import random
import threading
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx2
import openai

from toolkit.backends.openai.errors import FatalError, RequestError, RetryableError, classify
from toolkit.backends.openai.limits import shared_budget, shared_rate_limiter
from toolkit.backends.openai.replies import Reply, Usage, read_reply
from toolkit.backends.openai.requests import ApiRequest
from toolkit.backends.openai.server import Server
from toolkit.specs.api_models import ApiModel

MAX_REPLY_BYTES = 16 * 2**20
_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 30
_LONGEST_PAUSE_SECONDS = 600


class Client:
    """Safe to share among threads.

    The openai client's own retries are off: they cannot be interrupted, do not hold back the other
    threads after a 429, take any status 200 for a reply, and would be paid for outside the budget.
    """

    def __init__(self, model: ApiModel, server: Server, *, use_proxy: bool = True) -> None:
        self._model = model
        self._server = server
        self._rate_limiter = shared_rate_limiter(model, server.url)
        self._budget = shared_budget(model, server.url)
        connection = openai.DefaultHttpxClient(
            event_hooks={"request": [lambda request: server.sign(request.headers)]},
            follow_redirects=False,
            trust_env=use_proxy,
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

    def ask(self, request: ApiRequest, stop: threading.Event) -> Reply:
        for attempt in range(self._model.retries):
            try:
                return self._ask_once(request, stop)
            except RetryableError:
                backoff = min(_FIRST_BACKOFF_SECONDS * 2**attempt, _LONGEST_BACKOFF_SECONDS)
                stop.wait(backoff * random.uniform(0.5, 1))
        return self._ask_once(request, stop)

    def _ask_once(self, request: ApiRequest, stop: threading.Event) -> Reply:
        self._budget.reserve(request.ceiling)
        billed = request.ceiling  # until the server says otherwise: a reply that is lost may still be billed
        try:
            if not self._rate_limiter.wait_for_turn(request.estimate.total, stop):
                billed = Usage()
                raise FatalError("the run has stopped")
            reply, fault = self._read(self.post(request.body), request)
            billed = billed if reply.usage_is_estimated else reply.usage
            if fault:
                raise RetryableError("refused", fault)
            return reply
        except openai.APIStatusError as error:
            billed = billed if error.status_code == httpx2.codes.GATEWAY_TIMEOUT else Usage()
            raise self._explain_status(error, request) from None
        except (openai.APIConnectionError, httpx2.RequestError, TimeoutError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            billed = Usage() if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) else billed
            if isinstance(cause, httpx2.TimeoutException | TimeoutError):
                raise RetryableError(
                    "unanswered", f"no reply within {self._model.timeout:g} seconds"
                ) from None
            shown = self._server.quote(cause or error)
            raise RetryableError("unanswered", f"the connection failed ({shown})") from None
        finally:
            self._budget.settle(request.ceiling, billed)

    def post(self, body: Mapping[str, Any]) -> str:
        """One attempt, outside the limits and the budget, with the library's own errors."""
        # The client's timeout is for each read, so a server that sends a trickle would never reach it.
        deadline = time.monotonic() + self._model.timeout
        others = dict(body)
        required = {name: others.pop(name) for name in ("model", "messages", "prompt") if name in others}
        content = bytearray()
        with self._create(**required, extra_body=others) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(content) > MAX_REPLY_BYTES:
                    raise RequestError("refused", f"the reply is over the limit of {MAX_REPLY_BYTES:,} bytes")
        return content.decode(errors="replace")

    def _read(self, content: str, request: ApiRequest) -> tuple[Reply, str | None]:
        document = None
        try:
            reply, fault = read_reply(document := json.loads(content), request.estimate.prompt_tokens)
        except (ValueError, RecursionError):
            cause = f"the reply is not a completion: {self._server.quote(content) or 'an empty body'}"
            if isinstance(document, dict) and isinstance(error := document.get("error"), dict):
                # Some gateways send status 200 first, and the true one as the error's code.
                status = error["code"] if isinstance(error.get("code"), int) else 500
                raise classify(status, error, cause, request.body) from None
            raise RetryableError("refused", cause) from None
        reply.text = self._server.redact(reply.text)
        reply.served_by = reply.served_by and self._server.quote(reply.served_by)
        return reply, fault

    def _explain_status(self, error: openai.APIStatusError, request: ApiRequest) -> Exception:
        if isinstance(error, openai.AuthenticationError):  # Its text often has the key's last characters.
            variable = self._server.key_variable
            advice = f"check {variable}" if variable else "name the variable with its key in api_key_env"
            return FatalError(f"status 401, not authorised: {advice}")
        body = error.body if isinstance(error.body, dict) else {"message": error.body}
        detail = body.get("message", body) or error.response.reason_phrase
        cause = f"status {error.status_code}: {self._server.quote(detail)}"
        explained = classify(error.status_code, body, cause, request.body)
        if isinstance(explained, RetryableError):
            if (wait := _requested_wait(error.response.headers)) > _LONGEST_PAUSE_SECONDS:
                return FatalError(f"{cause} (it asks for a wait of {wait:,.0f} seconds)")
            self._rate_limiter.pause(wait)
        return explained


def _requested_wait(headers: httpx2.Headers) -> float:
    """Retry-After in seconds, whether given as milliseconds, seconds or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if (value := headers.get(name, "")).replace(".", "", 1).isdecimal():
            return float(value) * unit
    date = parsedate_tz(headers.get("retry-after"))
    return mktime_tz(date) - time.time() if date else 0
