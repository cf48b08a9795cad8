"""The life of one `vllm serve`: on loopback, with a key of its own, and never longer than the toolkit's."""

import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import IO

import psutil

from toolkit.backends.openai.server import Server
from toolkit.backends.vllm import watchdog
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.places import cache_dir

_LOOPBACK = "127.0.0.1"
_PRIVATE = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "VLLM_SERVER_DEV_MODE": "0",
    # Its processes would otherwise talk to each other on the machine's public address.
    "VLLM_HOST_IP": _LOOPBACK,
    "VLLM_LOOPBACK_IP": _LOOPBACK,
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
_GRACE_SECONDS = 10
_POLL_SECONDS = 0.1
_LINES_SHOWN = 12
_EXCEPTION = re.compile(r"\b\w*(?:Error|Exception): \S.*|\berror: .*")


def find_executable() -> str:
    if os.name != "posix":
        raise InputError("vLLM does not run on Windows. Use WSL, or --engine auto.")
    named = os.environ.get("TOOLKIT_VLLM")
    beside_python = shutil.which("vllm", path=Path(sys.executable).parent)
    if found := shutil.which(Path(named).expanduser()) if named else beside_python or shutil.which("vllm"):
        return str(Path(found).absolute())
    cause = f"TOOLKIT_VLLM names {named}, which is no executable" if named else "vLLM is not installed"
    raise InputError(
        f"{cause}. Run `pip install vllm`, in any environment, and set TOOLKIT_VLLM to its bin/vllm."
    )


def read_version(executable: str) -> str:
    return _ask_version(executable, Path(executable).stat().st_mtime_ns)  # An upgrade writes the file anew.


@cache
def _ask_version(executable: str, modified: int) -> str:
    """It takes seconds, since vLLM imports all of itself."""
    asked = subprocess.run(
        [executable, "--version"],
        env=_environment(executable),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    # It may log before it answers.
    if asked.returncode or not (versions := re.findall(r"^\d+\.\d\S*$", asked.stdout, re.MULTILINE)):
        failed = f"`{executable} --version` gave no version ({_ending(asked.returncode)})."
        raise _failure(failed, asked.stdout + asked.stderr)
    return versions[-1]


class VllmProcess:
    """It takes over `scratch`, a folder that is deleted when it stops."""

    def __init__(
        self, executable: str, arguments: Sequence[str], variables: Mapping[str, str], scratch: Path
    ) -> None:
        key, self._port = secrets.token_urlsafe(32), _free_port()
        self.server = Server(f"http://{_LOOPBACK}:{self._port}/v1", False, None, f"Bearer {key}", (key,))
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (it is closed when the server stops)
        guard = [sys.executable, "-I", "-S", watchdog.__file__, str(_GRACE_SECONDS), str(scratch)]
        address = [f"--host={_LOOPBACK}", f"--port={self._port}", "--allowed-origins=[]"]
        self._process = subprocess.Popen(
            [*guard, executable, "serve", *arguments, *address],
            env={**_environment(executable), **variables, "VLLM_API_KEY": key},
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )
        self.stop = weakref.finalize(self, _stop, self._process, self._log, scratch)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self, seconds: float) -> None:
        """Its own sockets are watched, so that no request goes to another program that took the port."""
        deadline = time.monotonic() + seconds
        while (_LOOPBACK, self._port) not in (addresses := self._listening()):
            if not self.is_running:
                raise self.fail("vLLM did not start")
            if time.monotonic() > deadline:
                raise self.fail(f"vLLM was not ready after {seconds:g} seconds (model.vllm.startup_timeout)")
            time.sleep(_POLL_SECONDS)
        if exposed := [f"{host}:{port}" for host, port in addresses if not _is_loopback(host)]:
            self.stop()
            raise ToolkitError(
                f"vLLM listened beyond loopback, on {', '.join(exposed)}, so it was stopped. "
                "Older versions do that: use 0.32 or later."
            )

    def fail(self, what: str) -> ToolkitError:
        """Stops it, and gives the error to raise."""
        if not self.is_running:
            what += f" ({_ending(self._process.returncode)})"
        self._log.seek(0)
        log = self._log.read().decode(errors="replace")
        self.stop()
        return _failure(f"{what}.", self.server.redact(log))

    def _listening(self) -> set[tuple[str, int]]:
        found = set()
        with suppress(psutil.Error):
            first = psutil.Process(self._process.pid)
            for process in [first, *first.children(recursive=True)]:
                with suppress(psutil.Error):
                    sockets = process.net_connections("tcp")
                    found |= {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}
        return found


def _environment(executable: str) -> dict[str, str]:
    # vLLM builds kernels with tools, such as ninja, from its own environment.
    path = os.pathsep.join([str(Path(executable).parent), *os.get_exec_path()])
    return {**os.environ, **_PRIVATE, "PATH": path}


def _free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def _is_loopback(host: str) -> bool:
    return ip_address(host.removeprefix("::ffff:")).is_loopback


def _stop(process: subprocess.Popen[bytes], log: IO[bytes], scratch: Path) -> None:
    try:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        log.close()
        shutil.rmtree(scratch, ignore_errors=True)


def _ending(status: int) -> str:
    return f"exit status {status}" if status >= 0 else f"signal {-status}, {signal.strsignal(-status)}"


def _failure(what: str, log: str) -> ToolkitError:
    """The first exceptions are the cause: the later ones only say that a worker has failed."""
    exceptions = [*dict.fromkeys(_EXCEPTION.findall(log))][:_LINES_SHOWN]
    lines = [f"  {line:.600}" for line in exceptions or log.strip().splitlines()[-_LINES_SHOWN:]]
    with tempfile.NamedTemporaryFile("w", suffix=".log", dir=cache_dir("vllm"), delete=False) as kept:
        kept.write(log)
    return ToolkitError("\n".join([what, *lines, f"Its whole log is in {kept.name}"]))
