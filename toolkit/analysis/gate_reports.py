"""A verdict, written for people and for CI servers."""

from xml.etree import ElementTree

from toolkit.analysis.comparison import Change, Comparison
from toolkit.analysis.comparison_tables import (
    CHANGE_COLUMNS,
    change_cells,
    comparison_notes,
    example_table,
    key_with_rows,
    score_cell,
)
from toolkit.analysis.sides import Side
from toolkit.analysis.verdicts import BoundedChange, Verdict
from toolkit.core.console import one_line
from toolkit.display.tables import Cell, Table, markdown_text

# A step summary on GitHub holds 1 MiB.
_LISTED_EXAMPLES = 200


def verdict_table(verdict: Verdict) -> Table:
    def cell(side: Side, value: float) -> Cell:
        return score_cell(side, value, f"{side.name} on {side.rows.task}")

    rows: list[list[Cell]] = [
        [
            *(each.run.rows.task, key_with_rows(key, change, each.run.rows.count)),
            *(cell(each.baseline, change.baseline), cell(each.run, change.value), *change_cells(change)),
            _outcome(verdict, change),
        ]
        for each in verdict.comparisons
        for key, change in each.changes.items()
    ]
    header = ["task", "metric", "baseline", "run", *CHANGE_COLUMNS, "verdict"]
    if verdict.partial:
        header = [name.removeprefix("95% ") for name in header]
    used = [_rows_used(verdict, each) for each in verdict.comparisons if verdict.rule.stops_early]
    return Table(header, rows, notes=[*comparison_notes(verdict.comparisons), *used])


def _outcome(verdict: Verdict, change: Change) -> str:
    if isinstance(change, BoundedChange):
        return change.outcome
    return "regressed" if verdict.rule.breach(change) else "ok"


def _rows_used(verdict: Verdict, comparison: Comparison) -> str:
    rows, used = comparison.run.rows, len(comparison.run.statistics)
    if used == rows.count:
        return f"{rows.task}: evaluated all {used:,} rows, so the exact difference decides."
    return (
        f"{rows.task}: evaluated {used:,} of {rows.count:,} rows. The interval is for the difference on all "
        f"of them, and each end is wrong with a chance of at most {verdict.rule.alpha:g}. To finish the run: "
        "toolkit eval, with the same options."
    )


def broken_tables(verdict: Verdict, most: int) -> list[Table]:
    return [
        example_table(comparison, key, "broken", most)
        for comparison in verdict.comparisons
        for key, change in comparison.changes.items()
        if change.broken
    ]


def markdown_summary(verdict: Verdict) -> str:
    pairs = (
        f"{each.run.name} against {each.baseline.name} on {each.run.rows}." for each in verdict.comparisons
    )
    parts = [
        f"## Regression check: {'passed' if verdict.passed else 'failed'}\n",
        markdown_text(f"Checked {' '.join(pairs)} A metric regresses if it is {verdict.rule}.") + "\n",
        "".join(f"- {markdown_text(regression)}\n" for regression in verdict.regressions),
        verdict_table(verdict).markdown(),
        *(table.markdown() for table in broken_tables(verdict, _LISTED_EXAMPLES)),
    ]
    return "\n".join(filter(None, parts))


def junit_xml(verdict: Verdict) -> str:
    """A suite for each task, and a test case for each metric."""
    root = ElementTree.Element("testsuites", name="toolkit check")
    for comparison in verdict.comparisons:
        suite = ElementTree.SubElement(root, "testsuite", name=one_line(str(comparison.run.rows)))
        remarks = [(f"{role}.warning.{each.kind}", each.message) for role, each in comparison.warnings]
        remarks += [("difference", difference) for difference in comparison.differences]
        if verdict.rule.stops_early:
            remarks.append(("rows_evaluated", str(len(comparison.run.statistics))))
        if remarks:
            properties = ElementTree.SubElement(suite, "properties")
            for name, value in remarks:
                ElementTree.SubElement(properties, "property", name=one_line(name), value=one_line(value))
        for key, change in comparison.changes.items():
            case = ElementTree.SubElement(
                suite, "testcase", classname=one_line(comparison.run.rows.task), name=one_line(key)
            )
            if breach := verdict.rule.breach(change):
                failure = ElementTree.SubElement(case, "failure", type="regression", message=breach)
                failure.text = example_table(comparison, key, "broken", _LISTED_EXAMPLES).markdown()
            elif _outcome(verdict, change) == "undecided":
                ElementTree.SubElement(case, "skipped", message="Undecided: another score failed first.")
            summary = f"baseline {change.baseline:.2f}, run {change.value:.2f}, paired p {change.p:.3g}"
            # Few CI servers show properties.
            lines = [f"{summary}, rows {change.n}", *(f"{name}: {value}" for name, value in remarks)]
            ElementTree.SubElement(case, "system-out").text = "\n".join(map(one_line, lines))
    for element in [root, *root]:
        element.set("tests", str(len(element.findall(".//testcase"))))
        element.set("failures", str(len(element.findall(".//failure"))))
        element.set("errors", "0")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
