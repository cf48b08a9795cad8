"""Every form of LoRA that peft saves gives peft's own outputs, or is refused."""

import json
import shutil
from dataclasses import fields
from pathlib import Path

import peft
import pytest
import torch
from peft.tuners.lora import config as lora
from peft.tuners.lora.corda import preprocess_corda
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from toolkit.backends.adapter_config import read_adapter_config
from toolkit.backends.generate import GenerateRunner
from toolkit.backends.opening import wrap_model
from toolkit.backends.t5.engine import T5Runner
from toolkit.core.errors import InputError
from toolkit.core.records import Prompt
from toolkit.specs.local_models import TransformersModel

pytestmark = pytest.mark.filterwarnings("ignore")

# Each model's attention layers, embedding and a norm.
LAYERS = {
    "mt5": (["q", "v"], "embed_tokens", "final_layer_norm"),
    "llama": (["q_proj", "v_proj"], "embed_tokens", "norm"),
    "gpt2": (["c_attn"], "wte", "ln_f"),
}
ENDS = "embedding and lm_head"
FORMS = {
    "plain": {},
    "rslora": {"use_rslora": True},
    "dora": {"use_dora": True},
    "patterns": {"rank_pattern": {"q|q_proj": 4}, "alpha_pattern": {"v|v_proj": 3}},
    "some layers": {"layers_to_transform": [0], "layers_pattern": ["block", "layers"]},
    "all-linear": {"target_modules": "all-linear", "exclude_modules": ["k", "k_proj"]},
    "lora_bias": {"lora_bias": True},
    "embeddings": {"target_modules": ENDS},
    "dora embeddings": {"target_modules": ENDS, "use_dora": True},
    "saved head": {"modules_to_save": ["lm_head"]},
    "saved norm and embedding": {"modules_to_save": "norm and embedding"},
    "tokens": {"trainable_token_indices": list(range(4, 30))},
    "more tokens": {"vocabulary": 52},
    "more tokens, saved": {"vocabulary": 52, "modules_to_save": ENDS},
    "more tokens, targeted": {"vocabulary": 52, "target_modules": ENDS},
    "fewer tokens": {"vocabulary": 46},
    "velora": {"velora_config": lora.VeloraConfig(num_groups=2)},
    "monteclora": {"monteclora_config": lora.MontecloraConfig(buffer_size=8)},
    "kasa": {"kasa_config": lora.KasaConfig()},
    "bdlora": {
        "use_bdlora": lora.BdLoraConfig(["q", "q_proj"], ["v", "v_proj"], nblocks=2, match_strict=False)
    },
    "loftq": {"init_lora_weights": "loftq", "loftq_config": lora.LoftQConfig()},
    "eva": {"init_lora_weights": "eva", "eva_config": lora.EvaConfig(), "rank_pattern": {"q|q_proj": 4}},
    "corda, converted": {"init_lora_weights": "corda", "corda_config": lora.CordaConfig(), "convert": True},
    **{
        name: {"init_lora_weights": name}
        for name in ("pissa", "olora", "gaussian", "orthogonal", "mica", "nora")
    },
}
CASES = {f"{kind}: {name}": (kind, form) for kind in ("mt5", "llama") for name, form in FORMS.items()} | {
    "llama: replication": ("llama", {"layer_replication": [(0, 2), (0, 1)]}),
    "llama: parameters": ("llama", {"target_modules": [], "target_parameters": ["q_proj.weight"]}),
    "gpt2: fan_in_fan_out": ("gpt2", {"fan_in_fan_out": True}),
    "gpt2: pissa": ("gpt2", {"init_lora_weights": "pissa"}),
    "gpt2: all biases": ("gpt2", {"bias": "all"}),
    "gpt2: own biases": ("gpt2", {"bias": "lora_only", "lora_bias": True}),
    "tied: head": ("tied", {"target_modules": ["lm_head"]}),
    "tied: embeddings": ("tied", {"target_modules": ENDS}),
    "tied: embeddings kept tied": ("tied", {"target_modules": ENDS, "ensure_weight_tying": True}),
    "tied: saved head": ("tied", {"modules_to_save": ["lm_head"]}),
    "tied: saved, kept tied": ("tied", {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}),
    "tied: tokens": ("tied", FORMS["tokens"]),
    "tied: only new tokens": (
        "tied",
        {"vocabulary": 52, "trainable_token_indices": [48, 49, 50, 51], "embeddings": False},
    ),
}
PROMPTS = [Prompt("the 3 mills sold 41"), Prompt("how many were left?"), Prompt("7 farms <new2> did")]
CHOICES = [["12", "sacks", "may", "a <new3>", "0.5", "grain", "?", "98"]] * len(PROMPTS)


@pytest.fixture(scope="session")
def bases(tiny, tmp_path_factory):
    model = AutoModelForCausalLM.from_pretrained(tiny["llama"])
    model.config.tie_word_embeddings = True
    model.lm_head.weight = model.model.embed_tokens.weight
    tied = shutil.copytree(tiny["llama"], tmp_path_factory.mktemp("tied") / "model")
    model.save_pretrained(tied)
    return tiny | {"tied": str(tied)}


def load_base(bases, kind, vocabulary=None, dtype=torch.float32):
    loader = AutoModelForSeq2SeqLM if kind == "mt5" else AutoModelForCausalLM
    model = loader.from_pretrained(bases[kind], dtype=dtype)
    if vocabulary:
        declared, model.config.tie_word_embeddings = model.config.tie_word_embeddings, kind == "tied"
        model.resize_token_embeddings(vocabulary, mean_resizing=False)
        model.config.tie_word_embeddings = declared
    return model


def adapt(bases, kind, vocabulary=None, embeddings="auto", convert=False, **settings):
    """Saves an adapter in `lora` as if it had been trained. Gives peft's model, and its tokenizer."""
    torch.manual_seed(0)
    attention, embedding, norm = LAYERS["llama" if kind == "tied" else kind]
    named = {ENDS: [embedding, "shared", "lm_head"], "norm and embedding": [norm, embedding]}
    settings = {key: named.get(str(value), value) for key, value in settings.items()}
    config = peft.LoraConfig(**{"r": 2, "lora_alpha": 2, "target_modules": attention} | settings)
    base, tokenizer = load_base(bases, kind, vocabulary), AutoTokenizer.from_pretrained(bases[kind])
    if convert:
        ids = torch.randint(4, 46, (1, 32))
        preprocess_corda(base, config, lambda: base(input_ids=ids, labels=ids))
    model = peft.get_peft_model(base, config)
    if convert:
        model.peft_config["default"].init_lora_weights = True
        model.save_pretrained("start")
        model.peft_config["default"].init_lora_weights = "corda"
    with torch.no_grad():
        for weight in model.parameters():
            if weight.requires_grad:
                weight.add_(torch.randn_like(weight), alpha=0.3)
    conversion = {"path_initial_model_for_weight_conversion": "start"} if convert else {}
    model.save_pretrained("lora", save_embedding_layers=embeddings, **conversion)
    if vocabulary:
        tokenizer.add_tokens([f"<new{number}>" for number in range(vocabulary - len(tokenizer))])
        tokenizer.save_pretrained("lora")
    return model.eval(), tokenizer


def scores(backend):
    ranked = sorted(backend.rank(PROMPTS, CHOICES), key=lambda completion: completion.position)
    return torch.tensor(
        [[one.score for one in sorted(own.candidates, key=lambda one: one.text)] for own in ranked]
    )


@pytest.mark.parametrize(("kind", "form"), CASES.values(), ids=CASES)
def test_an_adapter_gives_pefts_outputs(kind, form, bases, backend):
    if "loftq_config" in form:
        pytest.importorskip("bitsandbytes")
    trained, tokenizer = adapt(bases, kind, **form)
    expected = scores(wrap_model(trained, tokenizer))
    effect = expected.dist(scores(wrap_model(load_base(bases, kind, form.get("vocabulary")), tokenizer)))
    assert effect > 1

    ours = backend(bases[kind], adapter="lora")
    torch.testing.assert_close(scores(ours), expected, rtol=1e-4, atol=1e-3)
    if kind == "mt5":
        assert isinstance(ours._loaded(), GenerateRunner if "lora_bias" in form else T5Runner)

    rounded = load_base(bases, kind, form.get("vocabulary"), torch.bfloat16)
    theirs = scores(wrap_model(peft.PeftModel.from_pretrained(rounded, "lora"), tokenizer))
    error = scores(backend(bases[kind], adapter="lora", dtype="bfloat16")).dist(theirs)
    assert error < effect / 8


def edit_config(**changes):
    path = Path("lora/adapter_config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


REFUSED = [
    *(({"init_lora_weights": name}, "data that it does not hold") for name in ("corda", "astra", "lora_ga")),
    ({"init_lora_weights": "pissa_niter_4"}, "random draw"),
    ({"init_lora_weights": "future"}, "sets init_lora_weights to 'future'"),
    ({"alora_invocation_tokens": [5, 6]}, "invocation tokens"),
    ({"arrow_config": {"top_k": 2}}, "Arrow"),
    ({"use_qalora": True}, "GPTQ"),
    ({"megatron_config": {"layers": 2}}, "Megatron"),
    ({"use_future": True}, "sets use_future to True"),
]


@pytest.fixture
def run(cli):
    """Evaluates the adapter in `lora`."""
    Path("rows.jsonl").write_text('{"text": "7 farms <new2> did"}\n')
    Path("echo.yaml").write_text(
        "data: {splits: {test: rows.jsonl, train: rows.jsonl}}\n"
        "prompt: {template: '{{ text }}', answer_format: ''}\n"
        "answer: {gold: sacks}\ngeneration: {max_new_tokens: 4}"
    )

    def run_(model="lora", status=0):
        outcome = cli("eval", "--task", "echo.yaml", "--model", model, "--json", status=status)
        return outcome.err if status else Path(outcome.json["folder"])

    return run_


def test_what_cannot_be_reproduced_is_refused(bases, run):
    adapt(bases, "llama")
    saved = Path("lora/adapter_config.json").read_text()
    for changes, cause in REFUSED:
        edit_config(**changes)
        assert cause in run(status=2)
        Path("lora/adapter_config.json").write_text(saved)
    edit_config(use_future=False, future_config=None)
    run()


def test_every_setting_of_this_peft_is_reproduced_or_refused():
    tested = {
        key
        for form in [*(form for _, form in CASES.values()), *(form for form, _ in REFUSED)]
        for key in form
    }
    tested |= {field.name for field in fields(peft.PeftConfig)} | {"r", "lora_alpha"}
    unused = {
        "lora_dropout",
        "runtime_config",
        "megatron_core",
        "qalora_group_size",
        "astra_config",
        "lora_ga_config",
    }
    assert {field.name for field in fields(peft.LoraConfig)} - tested == unused


def first_row(folder):
    return json.loads((folder / "predictions.jsonl").read_text())


def test_an_adapters_tokenizer_and_template_are_used_and_identify_the_run(bases, run, cli):
    adapt(bases, "llama")
    plain = run()
    Path("lora/chat_template.jinja").write_text("[own]{{ messages[0].content }}")
    templated = run()
    assert first_row(templated)["prompt"] == "[own]7 farms <new2> did"

    adapt(bases, "llama", vocabulary=52)
    Path("lora/chat_template.jinja").write_text("[own]{{ messages[0].content }}")
    cli("train", "--task", "echo.yaml", "--model", "lora", "--dtype", "float32", "--out", "further")
    enlarged, further = run(), run("further")
    assert len({plain, templated, enlarged, further}) == 4
    for folder in (enlarged, further):
        assert first_row(folder)["counts"]["prompt_tokens"] == len("[own]7 farms * did")


def test_added_tokens_need_their_text_and_their_weights(bases, run):
    adapt(bases, "llama", vocabulary=52, embeddings=False)
    assert "has 52 tokens, but there are embeddings for only 48" in run(status=2)
    adapt(bases, "llama", vocabulary=52, embeddings=False, trainable_token_indices=[48, 49, 50, 51])
    assert "lacks some of their weights" in run(status=2)
    adapt(bases, "llama", vocabulary=52)
    for file in Path("lora").glob("tokenizer*"):
        file.unlink()
    assert "has no tokenizer files" in run(status=2)


def test_an_adapter_among_the_base_weights_is_not_left_out(bases, run):
    adapt(bases, "mt5")
    shutil.copytree(bases["mt5"], "lora", dirs_exist_ok=True)
    Path("both.yaml").write_text("weights: lora")
    assert "holds an adapter" in run("both.yaml", status=2)

    model = load_base(bases, "mt5")
    model.lm_head.lora_A = torch.nn.Parameter(torch.ones(2, 32))
    model.save_pretrained(shutil.copytree(bases["mt5"], "unmerged"))
    assert "never merged" in run("unmerged", status=2)


def test_a_copy_of_the_base_fits_but_its_chat_version_does_not(bases):
    adapt(bases, "llama")
    spec = TransformersModel(weights="example/Model-1B", adapter="lora")
    edit_config(base_model_name_or_path="other/model-1b-sharded-fp16")
    assert read_adapter_config(spec).r == 2
    edit_config(base_model_name_or_path="example/Model-1B-Instruct")
    with pytest.raises(InputError, match="was trained on"):
        read_adapter_config(spec)
