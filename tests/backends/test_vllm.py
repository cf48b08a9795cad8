"""`--engine vllm`, against a stand-in for the command and, where there is one, against vLLM itself."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

import toolkit
from tests.files import read_jsonl, review_task, write
from toolkit.backends.opening import release_backends
from toolkit.backends.tokens import Tokens
from toolkit.backends.vllm.backend import VllmBackend
from toolkit.backends.vllm.process import VllmProcess, find_executable
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.places import cache_dir
from toolkit.specs.local_models import TransformersModel

CHOICES = ["good", "go", "gone", "bad"]


class StandIn:
    def __init__(self, folder, monkeypatch):
        self._notes, self._monkeypatch = folder / "notes", monkeypatch
        self._notes.touch()
        source = Path(__file__).with_name("vllm_stand_in.py").read_text()
        self.executable = write(folder / "other environment" / "vllm", f"#!{sys.executable}\n{source}")
        self.executable.chmod(0o755)
        monkeypatch.setenv("TOOLKIT_VLLM", str(self.executable))
        monkeypatch.setenv("STAND_IN_NOTES", str(self._notes))

    def set(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(f"STAND_IN_{name.upper()}", value)

    @property
    def starts(self):
        return [note for note in read_jsonl(self._notes) if "pids" in note]

    @property
    def requests(self):
        return [note["request"] for note in read_jsonl(self._notes) if "request" in note]

    def has_left_nothing(self):
        pids = [pid for start in self.starts for pid in start["pids"]]
        return not any(map(is_alive, pids)) and not any(map(Path.is_dir, cache_dir("vllm").iterdir()))


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def wait_for(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def vllm(tmp_path, monkeypatch):
    review_task(extra="generation: {max_new_tokens: 8}")
    stand_in = StandIn(tmp_path, monkeypatch)
    yield stand_in
    release_backends()
    wait_for(stand_in.has_left_nothing)


@pytest.fixture(scope="session")
def model(build_model, tmp_path_factory):
    """Its next token depends on the last alone. It has two end tokens, and decoding settings of its own."""
    folder = build_model(tmp_path_factory.mktemp("models") / "bigram", "llama")
    network = AutoModelForCausalLM.from_pretrained(folder)
    for layer in network.model.layers:
        layer.self_attn.o_proj.weight.data.zero_()
        layer.mlp.down_proj.weight.data.zero_()
    network.generation_config.update(eos_token_id=[1, 8], repetition_penalty=5.0)
    network.save_pretrained(folder)
    return folder


@pytest.fixture
def evaluate(cli, model):
    def run(*more, status=0):
        return cli("eval", "--task", "reviews", "--model", model, "--engine", "vllm", *more, status=status)

    return run


def save_adapter(base, folder, **settings):
    torch.manual_seed(0)
    config = LoraConfig(r=4, lora_alpha=16, init_lora_weights=False, **settings)
    get_peft_model(AutoModelForCausalLM.from_pretrained(base), config).save_pretrained(folder)
    return str(folder)


def likelihoods(backend, prompts):
    ranked = backend.rank(prompts, [CHOICES] * len(prompts))
    return {(each.position, one.text): one.score for each in ranked for one in each.candidates}


def test_outputs_and_likelihoods_are_the_local_models(vllm, backend, model, prompts, complete):
    local, served = backend(model, engine="generate"), backend(model, engine="vllm")
    plain = complete(local, prompts)
    assert {each.candidates[0].capped for each in plain} == {True, False}
    assert complete(served, prompts) == plain
    stop = (max((each.candidates[0].text for each in plain), key=len)[2:4], "never")
    assert complete(served, prompts, stop=stop) == complete(local, prompts, stop=stop) != plain
    assert likelihoods(served, prompts) == pytest.approx(likelihoods(local, prompts), abs=1e-4)


def test_an_output_goes_on_past_a_stop_that_only_the_server_sees(vllm, backend, model, prompts, complete):
    vllm.set(fault="false stop")
    local, served = backend(model, engine="generate"), backend(model, engine="vllm")
    stop = (max((each.candidates[0].text for each in complete(local, prompts)), key=len)[2:4],)
    assert complete(served, prompts, stop=stop) == complete(local, prompts, stop=stop)


def test_samples_follow_their_seeds_alone(vllm, backend, model, prompts, write):
    served = backend(model, engine="vllm")
    samples = write(served, prompts, temperature=2, num_return_sequences=3)
    assert {len(own) for own in samples} == {3}
    assert len({text for own in samples for text in own}) > 2 * len(prompts)
    assert write(served, prompts[5:], temperature=2, num_return_sequences=2) == [
        own[:2] for own in samples[5:]
    ]
    write(served, prompts[:1], temperature=2, top_p=0.5)
    assert vllm.requests[-1]["top_p"] == 0.5


def test_stop_strings_do_not_count_inside_the_thinking(vllm, backend, model, prompts, complete, monkeypatch):
    monkeypatch.setattr(Tokens, "open_thinking", "<think>")
    local, served = backend(model, engine="generate"), backend(model, engine="vllm")
    plain = complete(local, prompts)
    stop = (max((each.candidates[0].text for each in plain), key=len)[-4:-2],)
    assert complete(served, prompts, stop=stop) == complete(local, prompts, stop=stop)
    assert len(vllm.requests) > len(prompts)


def test_an_adapter_is_merged_as_for_the_local_model(vllm, backend, model, prompts, tmp_path):
    adapter = save_adapter(model, tmp_path / "adapter", target_modules=["lm_head"], use_dora=True)
    found = likelihoods(backend(model, engine="vllm", adapter=adapter), prompts)
    assert found == pytest.approx(likelihoods(backend(model, adapter=adapter), prompts), abs=1e-4)
    assert found != pytest.approx(likelihoods(backend(model), prompts), abs=0.1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"target_modules": ["q_proj"], "lora_bias": True}, "adds biases"),
        ({"target_modules": ["lm_head"]}, "unties the output layer"),
    ],
)
def test_an_adapter_that_vllm_would_run_differently_is_refused(vllm, backend, model, settings, cause):
    network = AutoModelForCausalLM.from_pretrained(model)
    network.config.tie_word_embeddings = True
    network.lm_head.weight = network.model.embed_tokens.weight
    network.save_pretrained("tied")
    backend(model).tokens.tokenizer.save_pretrained("tied")
    with pytest.raises(InputError, match=f"{cause}.*--engine auto"):
        backend("tied", engine="vllm", adapter=save_adapter("tied", "adapter", **settings)).load()
    assert not vllm.starts


def test_one_private_server_runs_several_tasks(vllm, evaluate, backend, model, monkeypatch, tmp_path):
    monkeypatch.setenv("VLLM_NO_USAGE_STATS", "0")
    write("tasks/ranked.yaml", "extends: reviews\nanswer: {choose: likelihood}")
    two_shards = ["--set", "vllm.tensor_parallel_size=2", "--device", "cpu"]
    outcome = evaluate("--task", "ranked", *two_shards, "--out", "runs")

    (start,) = vllm.starts
    wanted = {"--host=127.0.0.1", "--generation-config=vllm", "--dtype=float32", "--tensor-parallel-size=2"}
    assert wanted <= set(start["arguments"])
    private = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    assert private.items() <= start["environment"].items()
    stored = [path.read_text() for path in Path("runs").rglob("*.json*")]
    key = start["environment"]["VLLM_API_KEY"]
    assert len(key) > 32
    assert not any(key in text for text in [*stored, *start["arguments"], outcome.out, outcome.err])

    sent = [request["prompt"] for request in vllm.requests]
    for file in Path("runs").rglob("predictions.jsonl"):
        record = json.loads(file.with_name("run.json").read_text())
        assert (record["model"]["engine"], record["model"]["engine_version"]) == ("vllm", "0.32.0")
        assert "--engine vllm" in record["command"]
        assert all(
            backend(model).tokens.tokenizer(row["prompt"]).input_ids in sent for row in read_jsonl(file)
        )
    assert len(list(Path("runs").rglob("predictions.jsonl"))) == 2


def test_no_request_goes_through_a_proxy(vllm, model, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.shutdown(socket.SHUT_RDWR)  # It keeps its port, and refuses all connections.
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.delenv("NO_PROXY", raising=False)
        assert toolkit.evaluate("reviews", model, engine="vllm").record.complete


def test_each_model_has_its_own_server_in_turn(vllm, cli, model, monkeypatch):
    start = VllmProcess.__init__

    def start_alone(*arguments):
        assert not any(is_alive(earlier["pids"][0]) for earlier in vllm.starts)
        start(*arguments)

    monkeypatch.setattr(VllmProcess, "__init__", start_alone)
    for name in "ab":
        write(f"{name}.yaml", f"weights: {model}\nengine: vllm")
    cli("eval", "--task", "reviews", "--model", "a.yaml", "--model", "b.yaml")
    for seed, name in enumerate("aab"):
        toolkit.evaluate("reviews", f"{name}.yaml", seed=seed)
    assert len({start["environment"]["VLLM_API_KEY"] for start in vllm.starts}) == len(vllm.starts) == 4


def test_a_crash_shows_its_cause_and_only_the_same_engine_goes_on(vllm, evaluate, cli, model):
    vllm.set(fault="crash")
    options = ["--out", "run", "--set", "batch_size=1"]
    assert "CUDA out of memory" in evaluate(*options, status=3).err
    assert len(read_jsonl("run/predictions.jsonl")) == 2
    wait_for(vllm.has_left_nothing)

    vllm.set(fault="")
    assert "engine was 'vllm'" in cli("eval", "--task", "reviews", "--model", model, *options, status=2).err
    evaluate(*options)
    assert len(read_jsonl("run/predictions.jsonl")) == 4
    assert len(vllm.requests) == 3 + 2

    release_backends()
    vllm.set(version="0.33.0")
    os.utime(vllm.executable, (0, 0))
    assert "engine_version was '0.32.0', is '0.33.0'" in evaluate(*options, status=2).err


@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ("broken", 3, "ImportError: libcudart.so.13"),
        ("no start", 3, "did not start (exit status 1).\n  ValueError: No room for a cache.\n"),
        ("slow", 3, "not ready after 0.2 seconds"),
        ("old", 3, "vLLM 0.32 or later"),
        ("too long", 2, "maximum context length is 8 tokens"),
    ],
)
def test_a_failure_shows_its_cause(vllm, evaluate, fault, status, cause):
    vllm.set(fault=fault)
    outcome = evaluate("--set", f"vllm.startup_timeout={0.2 if fault == 'slow' else 120}", status=status)
    assert cause in outcome.err
    if fault == "no start":
        assert "INFO key [redacted]" in Path(outcome.err.split("log is in ")[1].strip()).read_text()


def test_a_server_that_listens_beyond_loopback_is_stopped(vllm, evaluate, monkeypatch):
    real = psutil.Process.net_connections

    def with_a_public_port(process, kind):
        found = real(process, kind)
        return found + [each._replace(laddr=("::", 29500)) for each in found]

    monkeypatch.setattr(psutil.Process, "net_connections", with_a_public_port)
    assert "beyond loopback, on :::29500" in evaluate(status=3).err
    assert not vllm.requests
    wait_for(vllm.has_left_nothing)


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_server_ends_with_the_process_that_started_it(vllm, model, sign):
    vllm.set(fault="slow")
    program = f"""
        import pathlib, tempfile
        from toolkit.backends.vllm.process import VllmProcess, find_executable
        scratch = pathlib.Path(tempfile.mkdtemp(dir={str(cache_dir("vllm"))!r}))
        server = VllmProcess(find_executable(), [{model!r}], {{}}, scratch)
        server.wait_until_ready(60)
        """
    with subprocess.Popen([sys.executable, write("start.py", program)]) as parent:
        wait_for(lambda: vllm.starts)
        parent.send_signal(sign)
    wait_for(vllm.has_left_nothing)


def test_ctrl_c_does_not_wait_for_the_requests_in_flight(vllm, evaluate):
    vllm.set(fault="hang")

    def interrupt():
        wait_for(lambda: vllm.requests)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    evaluate(status=130)
    wait_for(vllm.has_left_nothing)


@pytest.mark.parametrize(
    ("setting", "way_on"),
    [
        ("generation.num_beams=2", "beam search. Use --engine auto, or add --set generation.num_beams=1"),
        ("generation.temperature=0.001", "a temperature of 0.001"),
        ("quantization=int8", "8-bit weights. Use --engine auto"),
        ("weights={t5}", "such as T5. Use --engine auto"),
        ("engine=generate", "Give only --engine"),
    ],
)
def test_what_vllm_cannot_do_is_refused_before_a_run_begins(vllm, evaluate, tiny, setting, way_on):
    assert way_on in evaluate("--set", setting.format(**tiny), "--out", "run", status=2).err
    assert not Path("run").exists()


def test_the_engine_needs_vllm_and_a_checkpoint(vllm, evaluate):
    with pytest.raises(InputError, match="--engine vllm is for a transformers model"):
        toolkit.evaluate("reviews", str.upper, engine="vllm")
    vllm.executable.unlink()
    assert "which is no executable" in evaluate(status=2).err


def test_the_device_names_the_first_of_the_visible_gpus(model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    spec = TransformersModel(weights=model, vllm={"tensor_parallel_size": 2})
    assert VllmBackend(spec, torch.device("cuda:1"), torch.bfloat16)._visible_gpus() == "6,7"
    with pytest.raises(InputError, match="sees only 1"):
        VllmBackend(spec, torch.device("cuda:2"), torch.bfloat16).load()


def test_a_real_vllm_agrees_with_the_local_model(backend, build_model, prompts, complete, write, tmp_path):
    try:
        find_executable()
    except ToolkitError:
        pytest.skip("There is no vLLM here, and TOOLKIT_VLLM names none")
    base = build_model(tmp_path / "base", "llama", chat=True, hidden_size=128)
    adapter = save_adapter(base, tmp_path / "adapter", target_modules=["q_proj", "v_proj"], use_rslora=True)
    common = {"device": None, "adapter": adapter, "dtype": "float32"}
    local = backend(base, engine="generate", **common)
    served = backend(
        base,
        engine="vllm",
        vllm={"enforce_eager": True, "gpu_memory_utilization": 0.2, "block_size": 32},
        **common,
    )
    plain = complete(local, prompts)
    assert complete(served, prompts) == plain
    stop = (*"zyxw", max((each.candidates[0].text for each in plain), key=len)[2:4])
    assert complete(served, prompts, stop=stop) == complete(local, prompts, stop=stop) != plain
    assert likelihoods(served, prompts) == pytest.approx(likelihoods(local, prompts), abs=1e-2)
    samples = write(served, prompts, temperature=2, num_return_sequences=3)
    assert len({text for own in samples for text in own}) > 2 * len(prompts)
    assert write(served, prompts[5:], temperature=2, num_return_sequences=3) == samples[5:]
