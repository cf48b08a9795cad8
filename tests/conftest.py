"""Fixtures that all tests share."""

import gc
import json
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.servers import real_server, scripted_server  # noqa: F401

# Those with tests of ten seconds or more. The two that share the real server stand together.
SLOW_FILES = [
    "distributed/test_workers.py",
    "api/test_commands.py",
    "entailment/provers/test_commands.py",
    "entailment/provers/test_examples.py",
    "training/test_without_benchmarks.py",
    "training/test_loop.py",
    "training/test_overlap.py",
    "training/test_train.py",
    "evaluation/test_resuming.py",
    "analysis/test_report.py",
    "backends/test_t5_engine.py",
]
FROZEN_MODULES = pytest.StashKey[int]()


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Slow files go first, so that no core waits at the end for another's last test."""
    places = {Path(__file__).parent / name: place for place, name in enumerate(SLOW_FILES)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


def pytest_runtest_setup(item):
    """Loading or releasing a model runs the collector, which need not walk the libraries' objects."""
    if len(sys.modules) > item.config.stash.get(FROZEN_MODULES, 0) + 300:
        gc.unfreeze()
        gc.collect()
        gc.freeze()
        item.config.stash[FROZEN_MODULES] = len(sys.modules)


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOOLKIT_HOME", str(tmp_path / ".home"))
    monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(os, "fsync", os.fstat)  # No test cuts the power, so none need wait for the disk.
    for name in ("TOOLKIT_DATA_DIR", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def corpus():
    if not (folder := os.environ.get("TOOLKIT_TEST_CORPUS")):
        pytest.skip("TOOLKIT_TEST_CORPUS does not name the folder of real data and reference scores")
    return Path(folder)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command line in this process and require its exit status."""
    from toolkit.cli.main import main

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stop.value.code or 0, *capsys.readouterr())
        assert outcome.status == status, outcome.out + outcome.err
        return outcome

    return run
