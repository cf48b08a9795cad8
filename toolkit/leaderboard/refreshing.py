"""`leaderboard rescore`: rewriting submissions' scores under today's rules, and the release's record."""

from dataclasses import replace
from pathlib import Path

from toolkit.leaderboard import lookup
from toolkit.leaderboard.board import ranked, submitted_rows
from toolkit.leaderboard.release import Finding, PairedTests, Release
from toolkit.leaderboard.rescoring import todays_signatures
from toolkit.leaderboard.submission import Claim, Submission
from toolkit.leaderboard.verification import SubmissionVerifier, Verification


def rescore_leaderboard(board: Path, verifier: SubmissionVerifier) -> dict[Path, Verification]:
    """What verifying found before each was rewritten. One that does not verify is left as it is."""
    outcomes = verifier.verify_folders([board], [board])
    for folder, outcome in outcomes.items():
        if outcome.status == "verified":
            _with_todays_scores(Submission.read(folder), outcome).write()
    is_whole = all(outcome.status == "verified" for outcome in outcomes.values())
    if is_whole and board.resolve() == lookup.PACKAGED.resolve():
        release_of(board, verifier).write()
    return outcomes


def release_of(board: Path, verifier: SubmissionVerifier) -> Release:
    submissions = [Submission.read(folder) for folder in lookup.submission_folders([board])]
    tests = PairedTests(verifier, Release())
    ranked(submitted_rows(submissions, verifier, Release()), tests)
    findings = {
        submission.entry_hash: Finding(
            submission=submission.folder.relative_to(board).as_posix(),
            recomputed={key: score.n for key, score in outcome.recomputed.items()},
            warnings=outcome.warnings,
        )
        for submission in submissions
        if (outcome := verifier.cached(submission)).status == "verified"
    }
    return Release(findings=findings, differences=tests.made)


def _with_todays_scores(submission: Submission, outcome: Verification) -> Submission:
    """A score that could not be recomputed stays as it is, and so stays older."""
    record, signatures = submission.record, todays_signatures(submission.record)
    scores = record.scores | {
        key: Claim(**score.model_dump(exclude={"n"}), signature=signatures[key])
        for key, score in outcome.recomputed.items()
        if key in outcome.older or (score.official is None) != (record.scores[key].official is None)
    }
    # How many answers are unreadable depends on the rules too.
    warnings = [
        warning for warning in record.warnings if warning.kind != "unreadable" or warning in outcome.warnings
    ]
    renewed = record.model_copy(update={"scores": scores, "warnings": warnings})
    return replace(submission, record=renewed.sealed())
