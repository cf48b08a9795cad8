"""How often the gate that stops early is wrong, and how many rows it needs: `python -m benchmarks.gate`.

It counts rows and verdicts on simulated runs, so it times nothing and has no peer.
"""

import argparse
import math
from dataclasses import dataclass

import numpy as np

from toolkit.scoring.sequential import Sample, StoppingRule, looks
from toolkit.scoring.statistics import PERCENT

RULE = StoppingRule(tolerance=2, alpha=0.05)


@dataclass(frozen=True)
class Outcomes:
    passed: float
    """The share of the orders."""
    rows: list[int]
    """How many each order used."""


def simulate(rows: int, broken: int, fixed: int, orders: int, rule: StoppingRule = RULE) -> Outcomes:
    """Gate a run that broke and fixed so many rows of its baseline, in each of these random orders."""
    losses = PERCENT * np.repeat([1.0, -1.0, 0.0], [broken, fixed, rows - broken - fixed])
    random = np.random.default_rng(0)
    passed, used = zip(*(_gate(random.permutation(losses), rule) for _ in range(orders)), strict=True)
    return Outcomes(sum(passed) / orders, list(used))


def _gate(losses: np.ndarray, rule: StoppingRule) -> tuple[bool, int]:
    for end in looks(len(losses)):
        sample = Sample(losses[:end], len(losses))
        if (is_beyond := rule.is_beyond(sample)) or rule.is_within(sample):
            return not is_beyond, end
    return bool(losses.mean() <= rule.tolerance), len(losses)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gate", description=__doc__)
    parser.add_argument("--rows", type=int, default=1691)
    parser.add_argument("--orders", type=int, default=2000)
    options = parser.parse_args()
    rows, within = options.rows, math.floor(options.rows * RULE.tolerance / PERCENT)
    cases = [(0, 0), (0, 0.05), (round(0.2 * rows), 0), (round(0.2 * rows), 0.2)]
    cases += [(lost, share) for lost in (within + 1, within) for share in (0, 0.01, 0.05, 0.2, 0.45)]
    print("| Loss in points | Rows that differ | Passed | Median rows | Most rows |\n|---|---|---|---|---|")
    for lost, share in cases:
        fixed = round(share * rows)
        found = simulate(rows, lost + fixed, fixed, options.orders)
        print(
            f"| {PERCENT * lost / rows:.2f} | {(lost + 2 * fixed) / rows:.0%} | {found.passed:.1%} "
            f"| {np.median(found.rows):,.0f} | {max(found.rows):,} |"
        )


if __name__ == "__main__":
    main()
