"""Loading weights and adapters, and saying which they are."""

import gc
import json
import os
import shutil
import socketserver
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from toolkit.backends.devices import choose_device
from toolkit.backends.opening import release_backends, wrap_model
from toolkit.backends.weights import load_weights
from toolkit.core.errors import InputError
from toolkit.specs.local_models import TransformersModel

CPU = torch.device("cpu")


def adapt(weights, folder, seed=0, **settings):
    """Saves a random adapter, and gives the model with it, unmerged."""
    torch.manual_seed(seed)
    config = LoraConfig(r=2, target_modules=["q", "v", "wo"], init_lora_weights=False, **settings)
    model = get_peft_model(AutoModelForSeq2SeqLM.from_pretrained(weights), config)
    model.save_pretrained(folder)
    return model


def edit_json(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


def edit_tensors(path, change):
    tensors = load_file(path)
    change(tensors)
    save_file(tensors, path)


@pytest.mark.parametrize("settings", [{}, {"use_rslora": True}, {"use_dora": True}], ids=str)
def test_an_adapter_is_in_force(settings, tiny, backend, prompts, write):
    unmerged = wrap_model(adapt(tiny["mt5"], "lora", **settings), AutoTokenizer.from_pretrained(tiny["mt5"]))
    outputs = write(backend(tiny["mt5"], adapter="lora"), prompts)
    assert outputs == write(unmerged, prompts)
    assert outputs != write(backend(tiny["mt5"]), prompts)


@pytest.mark.parametrize("kind", ["mt5", "llama"])
def test_no_kernels_are_fetched_from_the_hub(kind, tiny):
    """transformers turns them on everywhere, but has some to fetch only for a GPU."""
    assert not load_weights(TransformersModel(weights=tiny[kind]), CPU, torch.float32).use_kernels


@pytest.mark.parametrize("shard", ["1GB", "40KB", "bin"])
def test_an_adapter_is_merged_in_float32_and_rounded_once(shard, tiny):
    base = AutoModelForSeq2SeqLM.from_pretrained(tiny["mt5"])
    base.save_pretrained("base", max_shard_size="1GB" if shard == "bin" else shard)
    if shard == "bin":
        torch.save(load_file("base/model.safetensors"), "base/pytorch_model.bin")
        Path("base/model.safetensors").unlink()
    expected = adapt("base", "lora").merge_and_unload().to(torch.bfloat16).state_dict()
    loaded = load_weights(TransformersModel(weights="base", adapter="lora"), CPU, torch.bfloat16).state_dict()
    torch.testing.assert_close(loaded, expected, rtol=0, atol=0)


@pytest.mark.parametrize("changes", [{"d_model": 16}, {"num_layers": 1}, {"num_layers": 3}], ids=str)
def test_another_models_adapter_is_refused(changes, tiny, build_model, backend):
    adapt(build_model(Path("other"), **changes), "lora")
    with pytest.raises(InputError, match="does not fit"):
        backend(tiny["mt5"], adapter="lora").load()


def test_a_missing_or_foreign_adapter_is_refused(tiny, backend):
    with pytest.raises(InputError, match="no such folder"):
        backend(tiny["mt5"], adapter="./lora").load()
    adapt(tiny["mt5"], "lora")
    with pytest.raises(InputError, match="does not fit"):
        backend(tiny["gpt2"], adapter="lora").load()
    edit_json("lora/adapter_config.json", base_model_name_or_path="google-t5/t5-small")
    with pytest.raises(InputError, match="was trained on google-t5/t5-small"):
        backend("google/flan-t5-small", adapter="lora").load()
    Path("lora/adapter_model.safetensors").unlink()
    with pytest.raises(InputError, match="no adapter_model"):
        backend(tiny["mt5"], adapter="lora").load()


def test_int8_leaves_wo_unquantised_and_the_adapter_in_force(tiny, backend, prompts):
    bitsandbytes = pytest.importorskip("bitsandbytes")
    model = load_weights(TransformersModel(weights=tiny["mt5"], quantization="int8"), CPU, torch.float32)
    layers = model.named_modules()
    quantised = {
        name.rpartition(".")[2] for name, one in layers if isinstance(one, bitsandbytes.nn.Linear8bitLt)
    }
    assert quantised == {"q", "k", "v", "o", "wi_0", "wi_1"}

    def scores(**settings):
        ranked = backend(tiny["mt5"], **settings).rank(prompts, [["12"]] * len(prompts))
        return torch.tensor([own.candidates[0].score for own in ranked])

    adapt(tiny["mt5"], "lora")
    rounded = scores(adapter="lora", quantization="int8")
    assert rounded.dist(scores(adapter="lora")) < rounded.dist(scores()) / 3
    assert not backend(tiny["mt5"], quantization="int8").batch_invariant


def test_a_model_too_large_is_refused_before_any_download(backend, monkeypatch):
    monkeypatch.setattr("toolkit.backends.weights.total_memory", lambda device: 16e9)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("it downloaded"))
    with pytest.raises(InputError, match=r"needs about 49 GB.* has 16 GB.*8-bit.*15 GB"):
        backend("google/flan-t5-xxl", parameters=11_135_000_000)


def test_the_size_is_read_from_the_configuration_if_the_spec_lacks_it(build_model, backend):
    edit_json(Path(build_model(Path("model")), "config.json"), d_model=2**20, d_ff=2**20)
    with pytest.raises(InputError, match="GB of memory"):
        backend("model").load()


def test_identity_follows_content_and_not_paths(tiny, build_model, backend):
    shutil.copytree(tiny["mt5"], "copy")
    adapt("copy", "lora")
    first = backend("copy", adapter="lora")
    identity = first.identity()
    assert backend(tiny["mt5"], adapter="lora").identity() == identity
    assert backend("copy", adapter="lora") is first

    others = [backend("copy").identity(), backend("copy", adapter="lora", dtype="bfloat16").identity()]
    adapt("copy", "lora", seed=1)
    assert backend("copy", adapter="lora") is not first
    others.append(backend("copy", adapter="lora").identity())
    build_model(Path("copy"), seed=1)
    others.append(backend("copy", adapter="lora").identity())
    assert len({json.dumps(one) for one in [identity, *others]}) == 5


@pytest.fixture
def dead_hub():
    """The address of a server that hangs up on every request, and the list of those requests."""
    requests = []

    class HangUp(socketserver.BaseRequestHandler):
        def handle(self):
            requests.append(self.client_address)

    with socketserver.TCPServer(("127.0.0.1", 0), HangUp) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}", requests
        server.shutdown()


def test_a_cached_model_works_offline_and_quietly(backend, dead_hub):
    address, requests = dead_hub
    online = backend("google/flan-t5-small")
    online.load()
    assert len(online.identity()["weights"].removeprefix("google/flan-t5-small@")) == 40
    script = """
from toolkit.backends.opening import open_backend
from toolkit.core.errors import InputError
from toolkit.core.records import Runtime
from toolkit.specs.local_models import TransformersModel
backend = open_backend(TransformersModel(weights="google/flan-t5-small"), Runtime("cpu"))
backend.load()
print(backend.identity()["weights"])
try:
    open_backend(TransformersModel(weights="example/never-fetched"), Runtime("cpu")).identity()
except InputError as error:
    print(error)
"""
    offline = os.environ | {"HF_ENDPOINT": address, "no_proxy": "127.0.0.1"}
    output = subprocess.run([sys.executable, "-c", script], env=offline, capture_output=True, text=True)
    assert output.stderr == ""
    assert len(requests) < 6  # a single file, retried, takes more
    assert output.stdout.startswith(f"{online.identity()['weights']}\nCannot get example/never-fetched")


def test_remote_code_runs_only_if_the_spec_says_so(build_model, backend, monkeypatch, tmp_path):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder = Path(build_model(Path("model"), "llama"))
    (folder / "own.py").write_text(
        "from transformers import LlamaConfig, LlamaForCausalLM\n"
        "open('ran', 'w').close()\n"
        "class OwnConfig(LlamaConfig):\n    model_type = 'own'\n"
        "class OwnModel(LlamaForCausalLM):\n    config_class = OwnConfig\n"
    )
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    edit_json(folder / "config.json", model_type="own", auto_map=classes)
    with pytest.raises(InputError, match="trust_remote_code: true"):
        backend(folder).load()
    assert not Path("ran").exists()
    backend(folder, trust_remote_code=True).load()
    assert Path("ran").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: Path("model/config.json").unlink(), "no config.json"),
        (lambda: Path("model/config.json").write_text("{"), "cannot be loaded"),
        (lambda: Path("model/config.json").write_text("[]"), "cannot be loaded"),
        (lambda: edit_json("model/config.json", d_ff="wide"), "cannot be loaded"),
        (lambda: edit_json("model/config.json", d_ff=8), "of another shape"),
        (lambda: Path("model/model.safetensors").unlink(), "cannot be loaded"),
        (lambda: Path("model/model.safetensors").write_bytes(b"cut short"), "cannot be loaded"),
        (lambda: edit_tensors("model/model.safetensors", lambda own: own.pop(min(own))), "missing"),
        (lambda: [path.unlink() for path in Path("model").glob("tokenizer*")], "no tokenizer files"),
        (lambda: Path("model/tokenizer.json").write_text("{}"), "cannot be loaded"),
    ],
)
def test_a_damaged_folder_is_refused(damage, message, tiny, backend):
    shutil.copytree(tiny["mt5"], "model")
    damage()
    with pytest.raises(InputError, match=message):
        backend("model").load()


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "meta"])
def test_a_device_that_is_not_there_is_refused(name):
    with pytest.raises(InputError, match=f"--device {name}"):
        choose_device(name)


def test_each_of_several_planned_models_is_released(tiny, backend):
    for planned in [backend(tiny["mt5"]), backend(tiny["t5"])]:
        runner = weakref.ref(planned._loaded())
        release_backends()
        assert runner() is None


def test_an_abandoned_network_is_freed_before_the_next_is_loaded(tiny):
    spec = TransformersModel(weights=tiny["mt5"])
    first = load_weights(spec, CPU, torch.float32)
    first.cycle, alive = [first], weakref.ref(first)
    gc.collect()  # makes it old, as a long training does
    del first
    load_weights(spec, CPU, torch.float32)
    assert alive() is None
