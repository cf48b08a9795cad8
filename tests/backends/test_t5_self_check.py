"""An engine that raises or disagrees gives way to `generate`, and the run says so."""

import copy
import json

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForSeq2SeqLM

from benchmarks.simulated_cuda import Graph, SimulatedCuda
from toolkit.backends.devices import has_bfloat16
from toolkit.backends.local import LocalBackend
from toolkit.backends.opening import release_backends
from toolkit.backends.self_check import MismatchError
from toolkit.backends.t5 import decoder, memory, network, search, self_check
from toolkit.backends.t5.engine import T5Runner
from toolkit.backends.t5.profiles import PROFILES

ERROR, MISMATCH = "generate_after_engine_error", "generate_after_engine_mismatch"
TASK = """
data: {splits: {test: rows.jsonl}}
prompt: {template: "{{ text }}"}
answer: {type: text, gold: "{{ answer }}"}
metrics: [accuracy]
generation: {max_new_tokens: 3}
"""


@pytest.fixture(autouse=True)
def nothing_checked_yet(monkeypatch):
    monkeypatch.setattr(self_check, "_sound_kinds", set())


def fail(*_, **__):
    raise RuntimeError("no kernel image is available")


def altered(owner, name, change):
    original = getattr(owner, name)
    return owner, name, lambda self, *args, **kwargs: change(self, original(self, *args, **kwargs))


def out_of_memory(self, _):
    if self.vocabulary == 48:  # the real model, once it is taken apart
        raise torch.OutOfMemoryError


def without_parents(self, tokens, parents=None, advance=decoder.Decoder.advance):
    advance(self, tokens)


FAULTS = {
    "a step raises": (ERROR, (decoder.Decoder, "logits", fail)),
    "building runs out of memory": (ERROR, altered(network.Network, "__init__", out_of_memory)),
    "folded memory": (MISMATCH, altered(memory.FoldedMemory, "attend", lambda _, x: x.flip(2))),
    "projected memory": (MISMATCH, altered(memory.ProjectedMemory, "attend", lambda _, x: x.flip(0))),
    "beams": (MISMATCH, (decoder.Decoder, "advance", without_parents)),
    "sampling": (MISMATCH, (search, "draw", lambda logits, *_: logits.argmax(-1))),
    "dropping": (MISMATCH, (memory, "upload", lambda index, _: index * 0)),
    "only the real model": (
        MISMATCH,
        altered(network.Network, "logits", lambda self, x: x.roll(int(self.vocabulary == 48), -1)),
    ),
}


@pytest.mark.parametrize(
    ("fault", "dtype"), [*((fault, "float32") for fault in FAULTS), ("beams", "bfloat16")]
)
def test_a_faulty_engine_gives_way(fault, dtype, tiny, backend, prompts, complete, monkeypatch):
    mark, replacement = FAULTS[fault]
    monkeypatch.setattr(*replacement)
    ours, theirs = (
        complete(backend(tiny["mt5"], engine=name, dtype=dtype), prompts[:2], max_new_tokens=3)
        for name in ("auto", "generate")
    )
    assert [(own.candidates, own.counts) for own in ours] == [
        (own.candidates, own.counts | {mark: 1}) for own in theirs
    ]


@pytest.fixture
def evaluate(cli, tiny, tmp_path):
    """Runs four rows into one folder, and gives what was said and the run's record."""
    rows = [json.dumps({"text": text, "answer": "a"}) for text in ("a b", "c", "d e f", "g 1")]
    (tmp_path / "rows.jsonl").write_text("\n".join(rows))
    (task := tmp_path / "task.yaml").write_text(TASK)
    (model := tmp_path / "model.yaml").write_text(f"weights: {tiny['mt5']}")

    def run(*options, status=0):
        release_backends()
        common = ("--task", task, "--model", model, "--device", "cpu", "--out", tmp_path / "run")
        outcome = cli("eval", *common, *options, status=status)
        return " ".join(outcome.err.split()), json.loads((tmp_path / "run/run.json").read_text())

    yield run
    release_backends()


def interrupt_after_one_row(evaluate, monkeypatch, *options):
    generate = LocalBackend.generate

    def interrupted(*args):
        yield next(generate(*args))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(LocalBackend, "generate", interrupted)
        evaluate(*options, status=130)


def test_a_float32_run_goes_on_through_generate_and_says_so(evaluate, monkeypatch):
    interrupt_after_one_row(evaluate, monkeypatch)
    monkeypatch.setattr(decoder.Decoder, "logits", fail)
    said, record = evaluate()
    assert "`generate` runs instead: RuntimeError: no kernel image" in said
    assert record["counts"][ERROR] == 3


def test_a_bfloat16_run_does_not_mix_engines(evaluate, monkeypatch):
    interrupt_after_one_row(evaluate, monkeypatch, "--dtype", "bfloat16")
    with monkeypatch.context() as patch:
        patch.setattr(decoder.Decoder, "logits", fail)
        assert "came from the toolkit's engine" in evaluate("--dtype", "bfloat16", status=2)[0]
    _, record = evaluate("--dtype", "bfloat16")
    assert record["complete"] and ERROR not in record["counts"]
    assert ("products" in record["model"]) != has_bfloat16(torch.device("cpu"))


def test_a_sampled_run_does_not_go_on_with_another_sampler(evaluate, monkeypatch):
    sampling = ("--set", "generation.temperature=1")
    with monkeypatch.context() as patch:
        patch.delattr(LocalBackend, "sampler_version")  # as in the runs of the first sampler
        interrupt_after_one_row(evaluate, monkeypatch, *sampling)
    assert "model.sampler was None, is 2" in evaluate(*sampling, status=2)[0]


@pytest.mark.parametrize("kind", ["t5", "mt5"])
def test_a_sound_engine_runs_at_bfloat16(kind, tiny, backend):
    assert isinstance(backend(tiny[kind], dtype="bfloat16")._loaded(), T5Runner)


def test_the_check_replays_graphs(tiny, monkeypatch):
    monkeypatch.setitem(PROFILES, "cpu", PROFILES["cuda"])
    model = AutoModelForSeq2SeqLM.from_pretrained(tiny["mt5"])
    with SimulatedCuda().installed() as device:
        assert isinstance(self_check.start_checked(copy.deepcopy(model), None, str), T5Runner)
        assert device.counts["captures"] >= 4
        self_check._sound_kinds.clear()
        monkeypatch.setattr(Graph, "replay", lambda self: None)
        with pytest.raises(MismatchError):
            self_check.start_checked(model, None, str)


@pytest.mark.parametrize("search", [{}, {"num_beams": 3}], ids=["folded", "projected"])
def test_8_bit_weights_and_their_adapter_run_on_the_engine(
    search, tiny, tmp_path, backend, prompts, complete
):
    pytest.importorskip("bitsandbytes")
    torch.manual_seed(0)
    lora = LoraConfig(r=2, target_modules=["q", "k", "v", "wo"], init_lora_weights=False)
    get_peft_model(AutoModelForSeq2SeqLM.from_pretrained(tiny["mt5"]), lora).save_pretrained(tmp_path)
    ours, theirs = (
        backend(tiny["mt5"], adapter=str(tmp_path), quantization="int8", engine=name)
        for name in ("auto", "generate")
    )
    assert isinstance(ours._loaded(), T5Runner)
    for one, other in zip(*(complete(own, prompts[:4], **search) for own in (ours, theirs)), strict=True):
        assert one.candidates[0].text == other.candidates[0].text
        assert one.candidates[0].score == pytest.approx(other.candidates[0].score, abs=1e-4)


@pytest.mark.parametrize("more", [{"use_dora": True}, {"trainable_token_indices": [4]}], ids=str)
def test_other_adapters_over_8_bit_weights_run_through_generate(
    more, tiny, tmp_path, backend, prompts, write
):
    pytest.importorskip("bitsandbytes")
    lora = LoraConfig(r=2, target_modules=["q"], **more)
    get_peft_model(AutoModelForSeq2SeqLM.from_pretrained(tiny["mt5"]), lora).save_pretrained(tmp_path)
    model = backend(tiny["mt5"], adapter=str(tmp_path), quantization="int8")
    assert write(model, prompts[:1], max_new_tokens=1)
    assert not isinstance(model._loaded(), T5Runner)


@pytest.mark.parametrize("name", ["auto", "generate"])
def test_8_bit_weights_take_activations_beyond_float16(name, build_model, tmp_path, backend, prompts):
    pytest.importorskip("bitsandbytes")
    model = AutoModelForSeq2SeqLM.from_pretrained(weights := build_model(tmp_path / "model"))
    model.encoder.final_layer_norm.weight.data *= 1e5
    model.decoder.block[0].layer[1].EncDecAttention.k.weight.data *= 0
    model.save_pretrained(weights)

    def scores(**settings):
        ranked = backend(weights, engine=name, **settings).rank(prompts[:3], [["12"]] * 3)
        return [own.candidates[0].score for own in ranked]

    assert scores(quantization="int8") == pytest.approx(scores(), rel=0.05)
