"""Small files that tests of several areas set up."""

import json
import textwrap
from pathlib import Path

REVIEWS = [
    ("Lovely soup, and quick", "good"),
    ("Cold chips; rude waiter", "bad"),
    ('A "fine" café', "good"),
    ("Never again", "bad"),
]


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def write_jsonl(path, rows):
    return write(path, "".join(json.dumps(row) + "\n" for row in rows))


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def review_task(file="reviews.jsonl", extra=""):
    """A user's own task in ./tasks. Without a `file` of the caller's, it gets the four reviews."""
    if file == "reviews.jsonl":
        write_jsonl("tasks/reviews.jsonl", [{"text": text, "verdict": verdict} for text, verdict in REVIEWS])
    spec = f"""
        data:
          splits:
            test: {file}
        prompt:
          template: "Review: {{{{ text }}}} Good or bad?"
        answer:
          gold: "{{{{ verdict }}}}"
          labels: [good, bad]
        """
    return write("tasks/reviews.yaml", textwrap.dedent(spec) + textwrap.dedent(extra))
