import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import toolkit
from tests.boards import edit_json
from toolkit.leaderboard import lookup
from toolkit.leaderboard.refreshing import release_of
from toolkit.leaderboard.release import Release
from toolkit.leaderboard.submission import Submission
from toolkit.leaderboard.verification import SubmissionVerifier

STALE = "Run `make leaderboard`."


@pytest.fixture
def released(cli, workshop, monkeypatch, tmp_path):
    """A packaged leaderboard of three systems, as a maintainer leaves it."""
    workshop.submit_three()
    monkeypatch.setattr(lookup, "PACKAGED", Path("leaderboard").rename(tmp_path / "packaged"))
    cli("leaderboard", "rescore", "--no-download", "--leaderboard", lookup.PACKAGED)
    return lookup.PACKAGED


def places():
    return {row.system: (row.place, row.status_text) for row in toolkit.load_leaderboard().rows}


def under_older_rules(folder, value):
    submission = Submission.read(folder)
    claim = submission.record.scores["accuracy"]
    older = claim.model_copy(update={"value": value, "signature": claim.signature.partition("|reading=")[0]})
    record = submission.record.model_copy(update={"scores": submission.record.scores | {"accuracy": older}})
    replace(submission, record=record.sealed()).write()


def test_packaged_rows_keep_their_ranks_and_ties_without_the_data(released, monkeypatch):
    ranks = {"best": "1=", "close": "1=", "far": "3"}
    assert places() == {name: (place, "verified") for name, place in ranks.items()}
    monkeypatch.delenv("TOOLKIT_DATA_DIR")
    assert places() == {name: (place, "verified at release") for name, place in ranks.items()}
    assert "elican" not in (released / "verified.json").read_text()


def test_no_other_submission_can_claim_it(cli, released, workshop, monkeypatch):
    workshop.submit("mine", range(5))
    toolkit.submit(workshop.run("other", range(6)), "far")  # It takes a packaged row's place.
    copy = shutil.copytree(
        next(released.rglob("best")), Path("leaderboard/submissions/numhg_reasoning/dev/copy")
    )
    edit_json(copy / "submission.json", lambda record: record.update(name="copy"))
    own = release_of(Path("leaderboard"), SubmissionVerifier(None))
    Path("leaderboard/verified.json").write_text(own.model_dump_json())
    monkeypatch.delenv("TOOLKIT_DATA_DIR")
    assert {name for name, (place, _) in places().items() if place} == {"best", "close"}
    assert {row.rank for row in toolkit.load_leaderboard(leaderboard="leaderboard").rows} == {None}


def test_a_tie_that_cannot_be_tested_is_said_to_be_untested(released, workshop):
    workshop.submit("mine", range(2, 23))
    board = toolkit.load_leaderboard()
    assert not any(row.notes for row in board.rows)
    verify = SubmissionVerifier.cached

    def without_outputs_of_best(verifier, submission):
        outcome = verify(verifier, submission)
        return (
            outcome.model_copy(update={"status": "unverified"})
            if submission.record.name == "best"
            else outcome
        )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SubmissionVerifier, "cached", without_outputs_of_best)
        mine = next(row for row in toolkit.load_leaderboard().rows if row.system == "mine")
    assert mine.rank == 2 and "mine and best were not tested for a tie" in mine.notes[0]


def test_rescoring_rewrites_older_scores_and_nothing_else(cli, workshop):
    folder = workshop.submit("mine", range(50))
    before = Submission.read(folder)
    under_older_rules(folder, 60)
    assert (
        "was 60.00 under older rules, and is 75.00 now" in cli("leaderboard", "rescore", "--no-download").out
    )
    assert Submission.read(folder) == before and not Path("leaderboard/verified.json").exists()


def test_rescoring_does_not_seal_an_edit(cli, released):
    folder, record = next(released.rglob("far")), (released / "verified.json").read_text()
    under_older_rules(folder, 10)
    (folder / "outputs.jsonl").write_text((folder / "outputs.jsonl").read_text().replace('"0"', '"1000"'))
    edited = Submission.read(folder)
    assert "1 of 3" in cli("leaderboard", "rescore", "--no-download", "--leaderboard", released, status=2).err
    assert Submission.read(folder) == edited and (released / "verified.json").read_text() == record


def test_all_that_the_package_vouches_for_ranks_without_the_data():
    rows = [row for row in toolkit.load_leaderboard().rows if row.provenance and row.rank]
    assert len(rows) == len(Release.read().findings) > 0, STALE
    assert not any("not tested" in note for row in rows for note in row.notes), STALE


def test_the_packages_record_is_what_verifying_finds(corpus):
    found, recorded = release_of(lookup.PACKAGED, SubmissionVerifier(corpus / "data")), Release.read()
    folders = {
        folder.relative_to(lookup.PACKAGED).as_posix()
        for folder in lookup.submission_folders([lookup.PACKAGED])
    }
    assert {finding.submission for finding in found.findings.values()} == folders
    assert found.findings.keys() == recorded.findings.keys(), STALE
    for entry, finding in found.findings.items():  # No model was loaded, so some scores may be missing here.
        assert finding.recomputed.items() <= recorded.findings[entry].recomputed.items(), STALE
        assert finding.warnings == recorded.findings[entry].warnings, STALE
    p_values = [{pair: each.p for pair, each in release.differences.items()} for release in (found, recorded)]
    assert p_values[0] == pytest.approx(p_values[1], abs=0.02), STALE
