"""Has lm-eval write the logs in this folder, on our sample rows: python make_lm_eval.py"""

import json
import os
import shutil
import sys
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from lm_eval.__main__ import cli_evaluate
from lm_eval.api.registry import register_model
from lm_eval.models.dummy import DummyLM

HERE = Path(__file__).resolve().parent
SAMPLES = HERE.parents[2] / "tasks" / "samples"
REPLIES = {"cargo ship": "Of the 9, none. The answer is 46", "puppies": "I count 7"}


def pattern(name, regex, **more):
    return {"name": name, "filter": [{"function": "regex", "regex_pattern": regex, **more}, FIRST]}


FIRST = {"function": "take_first"}
NUMHG = {
    "file": "numhg_reasoning.jsonl",
    "output_type": "generate_until",
    "doc_to_text": "{{news}}\nThe missing number:",
    "doc_to_target": "ans",
    "metric_list": [{"metric": "exact_match"}],
    "filter_list": [pattern("strict", r"answer is (\d+)"), pattern("flexible", r"(\d+)", group_select=-1)],
}
TASKS = {
    "filters": NUMHG,
    "repeats": NUMHG | {"repeats": 2, "filter_list": NUMHG["filter_list"][:1]},
    "choices": {
        "file": "qqa.jsonl",
        "output_type": "multiple_choice",
        "doc_to_text": "{{question}}",
        "doc_to_choice": "{{[Option1, Option2]}}",
        "doc_to_target": "{{0 if answer == 'Option 1' else 1}}",
        "metric_list": [{"metric": name} for name in ("acc", "acc_norm", "acc_mutual_info")],
    },
    "likelihood": {
        "file": "qqa.jsonl",
        "output_type": "loglikelihood",
        "doc_to_text": "{{question}}",
        "doc_to_target": "{{answer}}",
    },
}


@register_model("scripted")
class Scripted(DummyLM):
    def generate_until(self, requests, **_):
        return [next((REPLIES[key] for key in REPLIES if key in each.args[0]), "Maybe") for each in requests]

    def loglikelihood(self, requests, **_):
        return [(-3 - zlib.crc32("".join(each.args).encode()) % 100 / 100, False) for each in requests]


with TemporaryDirectory() as folder:
    os.chdir(folder)
    for name, task in TASKS.items():
        settings = {"task": name, "dataset_path": "json", "test_split": "test", **task}
        shutil.copy(SAMPLES / (file := settings.pop("file")), file)
        Path(f"{name}.yaml").write_text(
            json.dumps(settings | {"dataset_kwargs": {"data_files": {"test": file}}})
        )
    sys.argv[1:] = ["--model", "scripted", "--tasks", ",".join(f"{name}.yaml" for name in TASKS)]
    sys.argv += ["--log_samples", "--output_path", "out"]
    cli_evaluate()
    for name in TASKS:
        shutil.copy(next(Path("out").rglob(f"samples_{name}_*")), HERE / f"samples_{name}.jsonl")
