import threading
from itertools import pairwise

import pytest

from tests.servers import Response, completion, free_port, serving_script
from toolkit.backends.openai.limits import RateLimiter
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.places import home_dir
from toolkit.core.records import Prompt
from toolkit.specs.api_models import ApiModel
from toolkit.specs.generation import Generation

QUERIES = [f"q{number}" for number in range(40)]
FAULTS = {
    "429": Response({"error": {"message": "slow down"}}, 429),
    "500": Response("<html>oops</html>", 500),
    "empty body": Response(""),
    "no choices": Response({"choices": []}),
    "error as 200": Response({"error": {"message": "overloaded"}}),
    "null text": completion(None),
    "unfinished": completion("", None),
    "aborted": completion("4", "abort"),
    "half a body": completion("42", fault="cut"),
    "hang": Response(fault="hang"),
    "trickle": completion("42", fault="trickle"),
}


def texts(completions):
    return [candidate.text for each in completions for candidate in each.candidates]


def test_chat_sends_turns_and_completions_sends_text(ask, server):
    prompt = Prompt("2+2?", "Add.", (("1+1?", "2"),))
    (chat,), (plain,) = ask(prompt), ask(prompt, endpoint="completions", request={"top_p": 0.5})
    first, second = server.requests
    assert (first.path, second.path) == ("/v1/chat/completions", "/v1/completions")
    assert first.body == {"model": "m", "messages": prompt.messages(), "max_tokens": 32, "temperature": 0}
    assert (second.body["prompt"], second.body["top_p"]) == (plain.prompt, 0.5)
    assert chat.prompt == "[system]\nAdd.\n\n[user]\n1+1?\n\n[assistant]\n2\n\n[user]\n2+2?"
    assert chat.counts == {"prompt_tokens": 10, "output_tokens": 2}


def test_requests_run_together_up_to_the_limit(ask, server):
    together, slots = threading.Barrier(8, timeout=60), threading.Semaphore(8)

    def script(request):
        if not slots.acquire(blocking=False):
            return "one too many"
        together.wait()
        slots.release()
        return request.query

    server.script = script
    assert texts(ask(*QUERIES, concurrency=8, retries=0)) == QUERIES


@pytest.mark.parametrize("fault", FAULTS)
def test_a_temporary_fault_is_retried(ask, server, fault):
    server.script = lambda request: "right" if request.attempt else FAULTS[fault]
    assert texts(ask("q", timeout=0.3)) == ["right"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_is_never_an_answer(ask, server, fault):
    server.script = lambda request: FAULTS[fault] if request.query == "a" else request.query
    failed, *found = ask("a", "b", "c", concurrency=1, retries=1, timeout=0.5)
    is_temporary = fault in ("429", "half a body", "hang", "trickle")
    assert failed.failure.kind == ("unanswered" if is_temporary else "refused")
    assert texts(found) == ["b", "c"]
    server.script = lambda request: "later"
    assert texts(ask("a", "b", "c")) == ["later", "b", "c"]


@pytest.mark.parametrize("response", [Response("too long", 400), completion("4", "content_filter")])
def test_a_rejected_request_is_not_repeated(ask, server, response):
    server.script = lambda request: response
    assert ask("q")[0].failure
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "response",
    [
        Response("", 401),
        Response("", 404),
        Response({"error": {"code": "insufficient_quota"}}, 429),
        Response({"error": {"type": "insufficient_quota", "code": "anything"}}, 429),
        Response({"error": {"code": "credit_balance_exhausted"}}, 429),
        Response({"error": {"code": "project_spend_limit_exceeded"}}, 403),
        Response("", 429, {"Retry-After": "86400"}),
        Response("", 429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}),
    ],
)
def test_a_refusal_of_the_whole_run_stops_it_at_once(ask, server, response):
    server.script = lambda request: response
    with pytest.raises(ToolkitError, match=f"status {response.status}"):
        ask(*QUERIES, concurrency=1)
    assert len(server.requests) == 1


def test_a_server_that_is_down_is_given_up_on(ask):
    with pytest.raises(ToolkitError, match=r"16 requests in a row failed.*the connection failed"):
        ask(*QUERIES, base_url=f"http://127.0.0.1:{free_port()}/v1", concurrency=1, retries=0)


def test_capped_and_empty_outputs_are_answers_and_are_marked(ask, server):
    replies = {
        "capped": completion("The ans", "length"),
        "only spaces": completion(" ", "length"),
        "silent": completion(""),
        "past the stop": completion("7\nQ: and", "length"),
        "uncounted": Response({"choices": [{"message": {"content": "12345678"}}]}),
    }
    server.script = lambda request: replies[request.query]
    found = ask(*replies, generation={"stop": ["\n"]})
    assert texts(found) == ["The ans", " ", "", "7", "12345678"]
    assert [each.candidates[0].capped for each in found] == [True, True, False, False, False]
    assert found[2].counts["empty_replies"] == 1
    assert found[4].counts == {"prompt_tokens": 4, "output_tokens": 2, "replies_with_estimated_tokens": 1}


def test_retry_after_holds_back_other_requests_too(ask, server):
    server.script = lambda request: (
        Response("", 429, {"Retry-After": "0.3"}) if request.query == "a" else "ok"
    )
    ask("a", "b", concurrency=1, retries=0)
    assert server.requests[1].time - server.requests[0].time >= 0.3


@pytest.mark.parametrize("limit", [{"requests_per_minute": 600}, {"tokens_per_minute": 600 * 34}])
def test_rate_limits_space_the_requests(monkeypatch, limit):
    now, turns = [1.0], []
    monkeypatch.setattr(
        "toolkit.backends.openai.limits.time", type("Clock", (), {"monotonic": lambda: now[0]})
    )

    class Sleeper(threading.Event):
        def wait(self, timeout):
            now[0] += timeout

    limiter = RateLimiter(ApiModel(kind="openai", model="m", **limit))
    for _ in range(3):
        assert limiter.wait_for_turn(34, Sleeper())
        turns.append(now[0])
    assert [later - earlier for earlier, later in pairwise(turns)] == pytest.approx([0.1, 0.1])


def test_nothing_is_paid_for_twice(ask, server):
    first = ask("a", "b", "a")
    assert ask(Prompt("a", seed=7), "b", "a", concurrency=2, timeout=5) == first
    assert len(server.requests) == 2


def test_the_cache_never_serves_another_setting(ask, server):
    ask("a")
    ask("a", model="other")
    ask("a", endpoint="completions")
    ask("a", request={"top_p": 0.5})
    ask("a", generation={"max_new_tokens": 5})
    ask(Prompt("a", "Be brief."))
    assert len(server.requests) == 6
    with serving_script() as other:
        other.script = lambda request: "elsewhere"
        assert texts(ask("a", base_url=other.url)) == ["elsewhere"]


@pytest.mark.parametrize("fields", [{}, {"seed": None}])
def test_each_seed_and_sample_is_sampled_once(ask, server, fields):
    server.script = lambda request: str(len(server.requests))

    def draw(seed, count):
        generation = {"temperature": 1, "num_return_sequences": count}
        return texts(ask(Prompt("q", seed=seed), generation=generation, concurrency=1, request=fields))

    assert [draw(1, 2), draw(1, 3), draw(2, 1)] == [["1", "2"], ["1", "2", "3"], ["4"]]
    assert len({request.body.get("seed") for request in server.requests}) == (1 if fields else 4)


def test_a_damaged_cache_entry_is_asked_for_again(ask):
    ask("a")
    next(home_dir("replies").rglob("*.json")).write_text("{")
    assert texts(ask("a")) == ["re: a"]


def test_replies_in_flight_at_an_interrupt_are_kept(ask, backend, server, monkeypatch):
    interrupted, arrived = threading.Event(), threading.Barrier(5, timeout=60)
    monkeypatch.setattr("toolkit.backends.openai.scheduler.say", lambda message: interrupted.set())

    def script(request):
        if request.query in QUERIES[1:5]:
            arrived.wait()
            interrupted.wait(60)
        return request.query

    server.script = script
    completions = backend(concurrency=4).generate([Prompt(query) for query in QUERIES], Generation())
    next(completions)
    arrived.wait()
    with pytest.raises(KeyboardInterrupt):
        completions.throw(KeyboardInterrupt)
    assert len(server.requests) == 5
    assert texts(ask(*QUERIES)) == QUERIES
    assert len(server.requests) == len(QUERIES)


@pytest.mark.parametrize(
    "cap", [{"max_total_tokens": 300}, {"max_cost": 0.0003, "price": {"input": 1, "output": 1}}]
)
def test_a_cap_is_never_passed_even_over_several_tasks(ask, server, cap):
    for queries in (QUERIES, ["another task"]):
        with pytest.raises(ToolkitError, match=next(iter(cap))):
            ask(*queries, **cap)
    assert 150 < 12 * len(server.requests) <= 300


def test_the_estimate_leaves_out_what_is_cached(ask, backend, server, capsys):
    ask("a")
    prompts = [Prompt("a"), Prompt("x" * 3993), Prompt("x" * 3993)]
    backend(price={"input": 100, "output": 1000}).prepare(prompts, Generation(num_beams=5))
    message = capsys.readouterr().err
    assert "1 requests (1 more are cached), about 1,000 tokens in and at most 32 out" in message
    assert "$0.1320" in message
    assert "no beam search" in message
    assert len(server.requests) == 1


def test_what_an_api_cannot_do_is_refused(ask, backend):
    with pytest.raises(InputError, match="temperature"):
        ask("q", generation={"num_beams": 2, "num_return_sequences": 2})
    with pytest.raises(InputError, match="likelihoods"):
        backend().rank([Prompt("q")], [["a", "b"]])
