"""Starting Ray on this machine without letting it reach out, or joining a cluster."""

import logging
import os
import secrets
import site
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from toolkit.core.errors import InputError, missing_extra
from toolkit.core.files import write_text
from toolkit.core.places import cache_dir

_CONNECT_SECONDS = 10
_TOKEN = secrets.token_hex(32)
"""Keeps this machine's other users out of a local Ray. Ray reads its token once in a process."""


@contextmanager
def ray_session(address: str | None, workers: int) -> Iterator[bool]:
    """Yields whether Ray was started here, so that its workers see this process's files."""
    if find_spec("ray") is None:
        raise missing_extra("ray", "Running on workers")
    # Ray reads this once, on import: it then listens on loopback alone, and looks for no outward address.
    loopback = {} if address else {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    # Ray reports a worker's death on standard output, which belongs to --json.
    with _environment(RAY_USAGE_STATS_ENABLED="0", **loopback), redirect_stdout(sys.stderr):
        import ray

        if ray.is_initialized():  # by the program that calls the toolkit
            yield False
            return
        try:
            if address:
                _join(address)
            else:
                _start(workers)
            yield not address
        finally:
            ray.shutdown()


def _start(workers: int) -> None:
    import ray

    own_home = {"HOME": str(Path.home())}
    with _environment(
        HOME=str(_home_with_cluster_config()),
        PYTHONUSERBASE=site.getuserbase(),
        RAY_AUTH_TOKEN=os.environ.get("RAY_AUTH_TOKEN", _TOKEN),
    ):
        ray.init(
            address="local",
            num_cpus=workers if workers > (os.cpu_count() or 1) else None,
            include_dashboard=False,
            runtime_env={"env_vars": own_home},
            log_to_driver=False,
            logging_level=logging.ERROR,
        )


def _home_with_cluster_config() -> Path:
    """A home folder for Ray's own processes.

    Even with usage statistics off, Ray's head asks the metadata addresses of three clouds where it runs,
    unless it finds ~/ray_bootstrap_config.yaml. It has no other switch for that.
    """
    home = cache_dir("ray-home")
    write_text(home / "ray_bootstrap_config.yaml", "provider: {type: local}\n")
    return home


def _join(address: str) -> None:
    import ray

    try:
        if address != "auto":
            _knock(address)
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"--ray-address {address}: cannot join a cluster there. {error}") from None


def _knock(address: str) -> None:
    """Ray itself would keep trying a wrong address for minutes."""
    parts = urlsplit(f"//{address}")
    if "://" in address or not parts.port:
        raise ValueError("Give the head's HOST:PORT, or auto, on one of the cluster's machines.")
    socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
