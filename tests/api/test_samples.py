"""`--samples` on a server."""

from collections import Counter

from tests.api.conftest import saved
from tests.api.test_refusals import FILTERS, warnings


def test_a_filtered_sample_counts_as_wrong_and_does_not_vote(evaluate, server):
    asked = Counter()

    def reply(request):
        asked[request.query] += 1
        is_filtered = request.query == "q3" or (request.query == "q4" and asked["q4"] < 3)
        return FILTERS["refusal"] if is_filtered else request.query[1:]

    server.script = reply
    result = evaluate("--samples", 3, "--limit", 10, concurrency=1).json
    scores = [round(result["metrics"][key]["value"], 2) for key in ("accuracy", "maj_at_3", "pass_at_3")]
    assert scores == [83.33, 90, 90] and set(asked.values()) == {3}
    assert [sorted(row["samples"]) for row in saved()[3:5]] == [["", "", ""], ["", "", "4"]]
    assert (
        "2 of 30" in warnings(result)["filtered_samples"] and "1 of 10" in warnings(result)["filtered_rows"]
    )
