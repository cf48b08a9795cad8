"""Makes format_1/. It needs release 0.1.0, and is kept to say how: the files are never made again.

Usage: PYTHONPATH=CHECKOUT_OF_0.1.0 python make_format_1.py EMPTY_FOLDER
"""

import json
import os
import shutil
import string
import sys
from contextlib import suppress
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import torch
from tokenizers import Tokenizer, decoders, models
from transformers import PreTrainedTokenizerFast, T5Config, T5ForConditionalGeneration

import toolkit
from toolkit.core.places import BUILTIN
from toolkit.data.examples import load_dataset
from toolkit.runs.writer import RunWriter
from toolkit.specs.lookup import builtin_task

NUMERALS = "numhg_reasoning"
PROOF_METRICS = ["leaves", "steps", "intermediates_jaccard", "validity"]


def examples(task, split="sample"):
    return load_dataset(builtin_task(task), split).examples


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def make_base():
    characters = ["<pad>", "</s>", "<unk>", *string.digits, *string.ascii_letters, *string.punctuation, " "]
    vocabulary = {character: number for number, character in enumerate(characters)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], unk_token="<unk>"))
    tokenizer.decoder = decoders.Fuse()
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    ).save_pretrained("models/tiny")
    torch.manual_seed(0)
    shape = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = T5Config(vocab_size=len(vocabulary), decoder_start_token_id=0, **shape)
    T5ForConditionalGeneration(config).save_pretrained("models/tiny")
    write("models/tiny.yaml", "weights: tiny\ndtype: float32\ngeneration: {max_new_tokens: 4}\n")
    write("models/tiny-lora.yaml", "extends: tiny\ntuning: {method: lora}\n")


def make_model_runs():
    on_sample = {"split": "sample", "device": "cpu"}
    recipe = ["recipe.epochs=150", "recipe.learning_rate=0.03", "recipe.lora.rank=4", "recipe.held_out=0"]
    toolkit.train(NUMERALS, "tiny-lora", sets=recipe, **on_sample)
    toolkit.evaluate(NUMERALS, "tiny-lora", out="runs/adapter", **on_sample)
    toolkit.evaluate(
        "entailmentbank_retrieval", "bm25", out="runs/facts", sets=["model.facts=4"], **on_sample
    )
    add = RunWriter.add

    def interrupted(writer, predictions):
        yield from islice(add(writer, predictions), 3)
        raise KeyboardInterrupt

    with patch.object(RunWriter, "add", interrupted), suppress(KeyboardInterrupt):
        toolkit.evaluate(NUMERALS, "tiny-lora", out="runs/unfinished", **on_sample)


def but_last(task, wrong):
    return [*(example.gold for example in examples(task)[:-1]), wrong]


def in_prose():
    forms = ["The answer is $\\boxed{{{}}}$", "{}.0", "It must be {}, I think.", "No idea"] * 2
    return [form.format(example.gold) for form, example in zip(forms, examples(NUMERALS), strict=True)]


def over_capitalised_facts():
    """Gold proofs. The first row's facts are as in the gold, and the others' are capitalised."""
    lines = []
    for row in examples("entailmentbank_task3"):
        facts = {
            name: {"original_text": text.capitalize() if row.index else text}
            for name, text in row.fields["gold_context"].items()
        }
        lines.append({"id": row.fields["id"], "slots": {"proof": row.gold}, "worldtree_provenance": facts})
    return write("inputs/capitalised.jsonl", "".join(json.dumps(line) + "\n" for line in lines))


def make_scored_runs():
    for name, task, outputs, metrics in [
        ("numeral", NUMERALS, but_last(NUMERALS, "0"), None),
        ("prose", NUMERALS, in_prose(), None),
        ("label", "qqa", but_last("qqa", "Neither"), None),
        ("text", "numhg_headline", but_last("numhg_headline", "Storm Hits 2 Towns"), ["rouge", "numerals"]),
        (
            "proof",
            "entailmentbank_task1",
            but_last("entailmentbank_task1", "sent1 -> hypothesis;"),
            PROOF_METRICS,
        ),
        ("capitalised", "entailmentbank_task3", over_capitalised_facts(), PROOF_METRICS),
    ]:
        toolkit.score(task, outputs, split="sample", metrics=metrics, name=name, out=f"runs/{name}")


def make_submissions():
    """The sample split cannot be submitted, so a copy of its rows stands in for the default split."""
    for name in (NUMERALS, "entailmentbank_task1", "entailmentbank_task3", "entailmentbank_retrieval"):
        data = builtin_task(name).data
        text = (BUILTIN / "tasks" / data.splits["sample"].path).read_text()
        path = Path("data", data.splits[data.default_split].path)
        write(path, text if path.suffix == ".jsonl" else f"[{','.join(text.splitlines())}]\n")
        if data.corpus:
            shutil.copy(BUILTIN / "tasks" / data.sample_corpus.path, Path("data", data.corpus.path))
    place = {"data_dir": "data"}
    runs = {
        "numeral": toolkit.score(NUMERALS, but_last(NUMERALS, "0"), out="inputs/numeral", **place),
        "prose": toolkit.score(NUMERALS, in_prose(), out="inputs/prose", **place),
        "capitalised": toolkit.score(
            "entailmentbank_task3",
            over_capitalised_facts(),
            metrics=PROOF_METRICS,
            out="inputs/proof",
            **place,
        ),
        "facts": toolkit.evaluate(
            "entailmentbank_retrieval", "bm25", sets=["model.facts=4"], out="inputs/facts", **place
        ),
    }
    for name, run in runs.items():
        toolkit.submit(run, name, **place)


def tidy():
    """The one edit: paths become relative."""
    shutil.rmtree("inputs")
    for path in [path for path in Path().rglob("*") if path.is_file()]:
        if path.name.endswith(".lock"):
            path.unlink()
        elif path.suffix in (".json", ".md"):
            path.write_text(path.read_text().replace(f"{Path.cwd()}/", "").replace(f"{BUILTIN}/", ""))


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    os.environ["TOOLKIT_HOME"] = str(Path("home").resolve())
    make_base()
    make_model_runs()
    make_scored_runs()
    make_submissions()
    tidy()
