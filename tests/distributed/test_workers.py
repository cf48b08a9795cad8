import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import toolkit
from tests.servers import free_port
from toolkit.core.errors import InputError
from toolkit.core.records import Runtime
from toolkit.data.examples import load_dataset
from toolkit.distributed import ray_session, workers
from toolkit.specs.lookup import load_model, load_task

pytestmark = pytest.mark.skipif(find_spec("ray") is None, reason="the ray extra is not installed")

COUNTING = ["eval", "--task", "own/counting.yaml", "--model", "own/tuned.yaml", "--device", "cpu"]
RETRIEVAL = ["eval", "--task", "entailmentbank_retrieval", "--model", "bm25", "--split", "sample"]
HEAD = """
import sys
from toolkit.distributed.ray_session import ray_session
with ray_session(None, 1):
    import ray
    print(ray.get_runtime_context().gcs_address, file=sys.__stdout__, flush=True)
    sys.stdin.read()
"""


def predictions(folder):
    return Path(folder, "predictions.jsonl").read_text()


def own_actors():
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [process] if " ".join(process.cmdline()).startswith("ray::MapWorker") else []
    return found


def listening_addresses():
    found = set()
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            found |= {
                each.laddr.ip for each in process.net_connections() if each.status == psutil.CONN_LISTEN
            }
    return found


def test_two_workers_agree_with_one_process_though_one_is_killed(cli, own_files, monkeypatch):
    alone = cli(*COUNTING, "--out", "alone", "--json").json
    predict_on_workers = workers.predict_on_workers

    def with_a_kill(*arguments, **options):
        stream = predict_on_workers(*arguments, **options)
        yield next(stream)
        assert listening_addresses() <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
        actors = own_actors()
        assert len(actors) == 2
        # While a worker is in a call, Ray adds the method to its process's title.
        next(actor for actor in actors if ".submit" in " ".join(actor.cmdline())).kill()
        yield from stream

    monkeypatch.setattr(workers, "predict_on_workers", with_a_kill)
    spread = cli(*COUNTING, "--workers", 2, "--out", "spread", "--json").json
    assert predictions("spread") == predictions("alone")
    assert spread["metrics"] == alone["metrics"]
    assert len({json.loads(line)["output"] for line in predictions("alone").splitlines()}) > 5


@pytest.fixture
def cluster(tmp_path):
    """The address of a Ray that has other folders than this process."""
    (folder := tmp_path / "elsewhere").mkdir()
    places = {"TOOLKIT_HOME": str(folder / "home"), "TOOLKIT_CACHE": str(folder / "cache")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HEAD], cwd=folder, env=os.environ | places, **pipes) as head:
        address = head.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield address


def test_a_cluster_resumes_a_run_without_the_users_files(cli, own_files, cluster, monkeypatch):
    cli(*COUNTING, "--out", "alone")
    shutil.copytree("alone", "resumed")
    Path("resumed/predictions.jsonl").write_text("".join(predictions("alone").splitlines(keepends=True)[:10]))
    run_pool = workers._run_pool

    def without_files(job, blocks, *arguments):
        assert sum(map(len, blocks)) == 14
        shutil.rmtree(own_files)
        return run_pool(job, blocks, *arguments)

    monkeypatch.setattr(workers, "_run_pool", without_files)
    cli(*COUNTING, "--ray-address", cluster, "--out", "resumed")
    assert predictions("resumed") == predictions("alone")


def test_a_worker_refuses_another_model_and_a_block_that_keeps_killing(monkeypatch):
    monkeypatch.setattr("ray.get", lambda value: value)
    attempts = SimpleNamespace(begin=SimpleNamespace(remote=workers._attempt_counter()().begin))
    task, model = load_task("entailmentbank_retrieval"), load_model("bm25")
    worker = workers._Worker(workers._Job((task, model), "sample", Runtime(), None, {"facts": 5}), attempts)
    found, errors = zip(
        *(worker._predict(load_dataset(task, "sample").examples) for _ in range(4)), strict=True
    )
    assert not any(found)
    assert "facts is 25, not 5" in str(errors[2])
    assert "3 workers died" in str(errors[3])


@pytest.mark.parametrize(
    ("nodes", "count", "device", "each"),
    [
        ([{"CPU": 16, "GPU": 4}], 4, None, {"num_cpus": 4, "num_gpus": 1}),
        ([{"CPU": 16, "GPU": 4}], 8, "cpu", {"num_cpus": 2, "num_gpus": 0}),
        ([{"CPU": 64}, {"CPU": 6, "GPU": 2}], 2, None, {"num_cpus": 3, "num_gpus": 1}),
        ([{}, {"CPU": 6}, {"CPU": 6}], 3, None, {"num_cpus": 3, "num_gpus": 0}),
    ],
)
def test_workers_share_what_the_nodes_have(monkeypatch, nodes, count, device, each):
    monkeypatch.setattr("ray.nodes", lambda: [{"Alive": True, "Resources": node} for node in nodes])
    assert workers._resources_of_one(count, device) == each
    with pytest.raises(InputError, match="has room for"):
        workers._resources_of_one(99, device)


def test_ray_does_not_ask_which_cloud_it_is_in(monkeypatch):
    from ray._common.usage import usage_lib

    asked = []
    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: asked.append(1) or "")
    usage_lib.get_cluster_config_to_report(
        ray_session._home_with_cluster_config() / "ray_bootstrap_config.yaml"
    )
    assert not asked


def test_bad_requests_are_refused_before_ray_starts(cli, monkeypatch, scripted_server):
    closed = f"127.0.0.1:{free_port()}"
    assert "cannot join" in cli(*RETRIEVAL, "--ray-address", closed, status=2).err
    assert "HOST:PORT" in cli(*RETRIEVAL, "--ray-address", f"ray://{closed}", status=2).err
    monkeypatch.setenv("OPENAI_BASE_URL", scripted_server.url)
    api = ["eval", "--task", "qqa", "--split", "sample", "--model", "openai:m", "--workers", 2]
    assert "concurrency" in cli(*api, status=2).err
    assert not scripted_server.requests and not list(Path().glob("runs/qqa*"))
    with pytest.raises(InputError, match="need a registered model"):
        toolkit.evaluate("qqa", str, split="sample", workers=2)
    monkeypatch.setattr(ray_session, "find_spec", lambda name: None)
    assert "'ray' extra" in cli(*RETRIEVAL, "--workers", 2, status=2).err
