"""What the command line says while it works, and of itself."""

import pytest

from toolkit.core.console import console, progress


@pytest.mark.parametrize(("burst", "speed"), [(1, "40.0 s each"), (100, "2.5/s")])
def test_a_log_gets_a_line_of_progress_each_minute(burst, speed, capsys, monkeypatch):
    now = 0
    monkeypatch.setattr(console(stderr=True), "get_time", lambda: now)
    with progress("qqa", 6 * burst) as advance:
        for _ in range(6):
            now += 40
            advance(burst)
    *lines, last = capsys.readouterr().err.splitlines()
    assert lines == [
        f"qqa {2 * burst}/{6 * burst} {speed}, 0:02:40 left",
        f"qqa {4 * burst}/{6 * burst} {speed}, 0:01:20 left",
    ]
    assert last.endswith("0:04:00 in all")


@pytest.mark.parametrize("group", [(), ("leaderboard",)])
def test_the_list_of_commands_cuts_no_sentence(cli, group):
    assert "..." not in cli(*group, "--help").out.partition("Commands:")[2]
