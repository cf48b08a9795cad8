"""What verifying the packaged submissions found at release, so that they rank without the data."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from toolkit.core.files import write_text
from toolkit.leaderboard import lookup
from toolkit.leaderboard.submission import Submission
from toolkit.leaderboard.verification import Part, SubmissionVerifier, Verification
from toolkit.runs.record import RunWarning
from toolkit.scoring.paired import Difference
from toolkit.scoring.scores import Score
from toolkit.specs.base import Strict


class Finding(Strict):
    """It holds no score: it only vouches for those in the submission."""

    submission: str
    recomputed: dict[str, int | None]
    """The keys, each with the rows that it stands on."""
    warnings: list[RunWarning]


class Release(Strict):
    format_version: Literal[1] = 1
    findings: dict[str, Finding] = Field(default_factory=dict)
    """By the hash of a submission's name and content."""
    differences: dict[str, Difference] = Field(default_factory=dict)
    """The paired tests that decide the ranks, by the hashes of the two submissions."""

    @classmethod
    def read(cls) -> Self:
        """Only the package's own record counts, so that no other leaderboard can vouch for itself."""
        return cls.model_validate_json(_file().read_bytes()) if _file().is_file() else cls()

    def write(self) -> None:
        write_text(_file(), self.model_dump_json(indent=1) + "\n")

    def outcome(self, submission: Submission, here: Verification) -> Verification | None:
        """For a submission that cannot be rescored here, if it and the rules are as they were then."""
        finding = self.findings.get(submission.entry_hash)
        if not finding or here.status != "unverified" or here.older:
            return None
        claims = submission.record.scores
        return Verification(
            status="verified",
            recomputed={
                key: Score(**claims[key].model_dump(exclude={"signature"}), n=rows)
                for key, rows in finding.recomputed.items()
            },
            skipped={key: cause for key, cause in here.skipped.items() if key not in finding.recomputed},
            warnings=finding.warnings,
        )


class PairedTests:
    """Made here if both submissions were rescored here, and otherwise taken from the release."""

    def __init__(self, verifier: SubmissionVerifier, release: Release) -> None:
        self._verifier, self._release = verifier, release
        self.made: dict[str, Difference] = {}

    def difference(self, first: Part, second: Part) -> Difference | None:
        pair = f"{first.entry_hash} {second.entry_hash}"
        if not (first.key and second.key):
            return self._release.differences.get(pair)
        self.made[pair] = self._verifier.difference(first, second)
        return self.made[pair]


def _file() -> Path:
    return lookup.PACKAGED / "verified.json"
