"""What `score` and `eval` say of a metric's rows, and which metrics they refuse."""

from tests.files import review_task, write


def test_each_score_says_on_how_many_rows_it_stands(cli):
    review_task()
    write("metrics/lenient.yaml", "implementation: lenient.py:lenient")
    write("metrics/lenient.py", "def lenient(answer, gold): return 1 if answer == gold else None")
    write("answers.txt", "good\nbad\nbad\nbad\n")
    metrics = ["--metric", "lenient", "--metric", "f1"]
    found = cli("score", "--task", "reviews", "--predictions", "answers.txt", *metrics, "--json").json[
        "metrics"
    ]
    assert found["lenient"]["value"] == 100
    assert {key: score["n"] for key, score in found.items()} == {"lenient": 3, "micro_f1": 4, "macro_f1": 4}
