import shutil

import pytest

import toolkit
from toolkit.leaderboard import verification


@pytest.mark.parametrize("file", ["entries.toml", "numeval/entries.toml", "scoring/paired.py"])
def test_a_change_to_the_code_or_its_registries_verifies_again(workshop, monkeypatch, tmp_path, file):
    package = tmp_path / "package"
    (package / file).parent.mkdir(parents=True)
    shutil.copy(verification._PACKAGE / file, package / file)
    monkeypatch.setattr(verification, "_PACKAGE", package)
    monkeypatch.setattr(verification, "_code_stamp", verification._code_stamp.__wrapped__)
    workshop.submit("a")
    rescored, rescore = [], verification.rescore
    monkeypatch.setattr(verification, "rescore", lambda *given: rescored.append(1) or rescore(*given))

    toolkit.load_leaderboard(leaderboard="leaderboard")
    assert not rescored
    (package / file).write_text("# changed")
    toolkit.load_leaderboard(leaderboard="leaderboard")
    assert rescored
