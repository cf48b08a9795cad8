"""Why a request has no reply, and what follows from that. No message holds a secret."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from toolkit.backends.interface import Failure, FailureKind
from toolkit.core.errors import ToolkitError

_NO_QUOTA = re.compile(r"insufficient_quota|credit_balance|billing|(?:spend|usage)_limit|budget_exceeded")
_FILTER_CODE = re.compile(r"content_?(?:filter|policy)|(?:bio|cyber)_policy|responsibleaipolicy|moderation")
_FILTER_MESSAGE = re.compile(r"content (?:\w+ )?(?:filter|polic)|\bflagged\b", re.IGNORECASE)
_UNSUPPORTED = re.compile(
    r"unsupported|(?:not|n't) (?:support|permitted|allowed)"
    r"|unrecogni[sz]ed|unknown.(?:param|field)|deprecated",
    re.IGNORECASE,
)


class RequestError(Exception):
    """This request failed. Others may succeed."""

    def __init__(self, kind: FailureKind, cause: str) -> None:
        super().__init__(cause)
        self.failure = Failure(kind, cause)


class RetryableError(RequestError):
    """The same request may yet succeed."""


class FatalError(ToolkitError):
    """No other request would fare better."""


class UnsupportedFieldError(FatalError):
    def __init__(self, field: str, cause: str) -> None:
        super().__init__(cause)
        self.field = field


def classify(status: int, error: Mapping[str, Any], cause: str, sent: Collection[str]) -> Exception:
    """What a status and the body's `error` object mean, for a request with the fields `sent`."""
    codes = f"{error.get('code')} {error.get('type')} {error.get('innererror')}".lower()
    message = str(error.get("message", error))[:1000]
    if status < 400 or status in (401, 402, 404, 405) or _NO_QUOTA.search(codes):
        return FatalError(cause)
    if status in (400, 422) and _UNSUPPORTED.search(f"{codes} {message}"):
        settings = set(sent) - {"model", "messages", "prompt"}
        for word in re.findall(r"\w+", str(error.get("param") or message)):
            if word in settings:
                return UnsupportedFieldError(word, cause)
    if status in (408, 409, 429, 503):
        return RetryableError("unanswered", cause)
    if status >= 500:
        return RetryableError("refused", cause)
    is_filter = _FILTER_CODE.search(codes) or _FILTER_MESSAGE.search(message)
    return RequestError("filtered" if is_filter else "refused", cause)
