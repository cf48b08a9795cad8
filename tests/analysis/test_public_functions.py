"""What `help(toolkit.NAME)` says, against what the function accepts."""

import inspect
import re
from dataclasses import fields

import pytest

import toolkit
from toolkit.specs.request import EvalRequest, ScoreRequest, TrainRequest

REQUESTS = dict.fromkeys(["evaluate", "evaluate_all", "check"], EvalRequest)
REQUESTS |= {"score": ScoreRequest, "train": TrainRequest}


@pytest.mark.parametrize("name", [name for name in dir(toolkit) if name.islower()])
def test_every_argument_is_documented(name):
    function = getattr(toolkit, name)
    accepted = set(inspect.signature(function).parameters)
    described, _, options = inspect.getdoc(function).partition("**options:")
    documented = set(re.findall(r"^    (\w+):", described, re.MULTILINE))
    if "options" in accepted:
        accepted = accepted - {"options"} | {field.name for field in fields(REQUESTS[name])}
        documented |= set(re.findall(r"`(\w+)`", options)) - {"evaluate"}
    assert documented == accepted


@pytest.mark.parametrize("several", ["seeds", "variants"])
def test_evaluate_makes_only_the_run_that_it_returns(several):
    with pytest.raises(toolkit.InputError, match=f"no option '{several}'"):
        toolkit.evaluate("qqa", str, split="sample", **{several: []})
