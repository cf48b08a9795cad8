"""Only the command may change its process's allocator."""

import ctypes
import platform
import sys
from unittest.mock import Mock

import pytest

from toolkit.cli.main import main
from toolkit.training import heap


@pytest.mark.parametrize(("arguments", "is_changed"), [(None, True), (["--help"], False)])
def test_the_allocator_is_changed_only_in_the_commands_own_process(arguments, is_changed, monkeypatch):
    glibc = Mock()
    monkeypatch.setattr(heap, "_glibc", None)
    monkeypatch.setattr(ctypes, "CDLL", lambda name: glibc)
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2"))
    monkeypatch.setattr(sys, "argv", ["toolkit", "--help"])
    with pytest.raises(SystemExit):
        main(arguments)
    heap.keep_freed_memory()
    assert glibc.mallopt.called == is_changed
