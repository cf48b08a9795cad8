"""A plain table, written for a terminal, Markdown, CSV or LaTeX. In each, text stays text."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from toolkit.core.console import one_line
from toolkit.data.values import spreadsheet_text
from toolkit.display import Format

if TYPE_CHECKING:
    from toolkit.runs.record import RunWarning

Value = str | int | float | None
"""A float is shown with two decimals, but in full in CSV. None is an empty cell."""

SIGNIFICANT = "∗"
"""After a figure. In LaTeX it takes no room, so that the digits stay in line."""

_FIGURE = re.compile(rf"\[?[-+<=]?\d[-+\d.,\s\[\]()±%*†=n{SIGNIFICANT}]*(?:official [-\d.]+\)(?: †)?)?")
_NARROWEST = 6
_LONGEST_WORD = 26
"""Characters. A longer one may be broken."""
_LATEX_LINE = 70
"""About as many characters as fit across a page."""
_MARKDOWN = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_HTML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "†": r"$\dagger$", "…": r"\ldots{}"}
    | {SIGNIFICANT: r"\rlap{$^*$}", "↓": r"$\downarrow$"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # after \\ these would be read as its arguments
)


class WarnedCell(NamedTuple):
    """Its warnings stand under the table, or in a last column of CSV. † marks those that not all have."""

    value: Value
    subject: str
    """What the warnings are about."""
    warnings: Sequence["RunWarning"]


Cell = Value | WarnedCell


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""
    """Left out of CSV."""
    notes: Sequence[str] = ()
    """Under the table. Left out of CSV."""

    @property
    def plain_rows(self) -> list[list[Value]]:
        return [[cell.value if isinstance(cell, WarnedCell) else cell for cell in row] for row in self.rows]

    def print(self, console: Console, style: Format = "table") -> None:
        if style == "table":
            if self.title:
                console.print(Text(one_line(self.title), style="bold"), soft_wrap=True)
            for position, columns in enumerate(self._blocks(console)):
                console.line(1 if position else 0)
                console.print(self._terminal(console, columns), crop=False)
            for note in self._footnotes():
                console.print(Text(one_line(note), style="yellow"), soft_wrap=True)
        else:
            console.file.write({"markdown": self.markdown, "csv": self.csv, "latex": self.latex}[style]())

    def markdown(self) -> str:
        header, *rows = [[markdown_text(text) for text in row] for row in self._texts()]
        rule = ["---:" if figures else "---" for figures in self._figure_columns()]
        title = f"**{markdown_text(self.title)}**\n\n" if self.title else ""
        notes = "".join(f"\n{markdown_text(note)}\n" for note in self._footnotes())
        return title + "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows]) + notes

    def csv(self) -> str:
        text = io.StringIO()
        header, rows = self.header, self.plain_rows
        if any(cell.warnings for cell in _warned(*self.rows)):
            header = [*header, "warnings"]
            rows = [[*values, _warning_text(row)] for values, row in zip(rows, self.rows, strict=True)]
        csv.writer(text, lineterminator="\n").writerows(
            map(_spreadsheet_cell, row) for row in [header, *rows]
        )
        return text.getvalue()

    def latex(self) -> str:
        """A `tabular` with the rules of the booktabs package."""
        texts = self._texts()
        cells = [[*map(_latex_text, row)] for row in texts]
        if sum(2 + width for width in _widths(texts)) > _LATEX_LINE:
            cells[0] = [*map(_on_two_lines, cells[0])]
        header, *rows = [" & ".join(row) + r" \\" for row in cells]
        columns = "".join("r" if figures else "l" for figures in self._figure_columns())
        lines = [f"% {one_line(self.title)}"] if self.title else []
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows]
        across = rf"\multicolumn{{{len(columns)}}}{{p{{0.9\linewidth}}}}"
        notes = [rf"{across}{{\footnotesize {_latex_text(one_line(n))}}} \\" for n in self._footnotes()]
        return "\n".join([*lines, r"\bottomrule", *notes, r"\end{tabular}", ""])

    def _shared_warnings(self) -> list["RunWarning"]:
        cells = _warned(*self.rows)
        first = cells[0].warnings if cells else ()
        return [warning for warning in first if all(warning in cell.warnings for cell in cells)]

    def _footnotes(self) -> list[str]:
        shared = self._shared_warnings()
        subjects: dict[str, dict[str, None]] = defaultdict(dict)
        for cell in _warned(*self.rows):
            for warning in cell.warnings:
                if warning not in shared:
                    subjects[warning.message][cell.subject] = None
        marked = [f"† {', '.join(names)}: {message}" for message, names in subjects.items()]
        return [*(f"Warning: {warning.message}" for warning in shared), *marked, *self.notes]

    def _blocks(self, console: Console) -> list[list[int]]:
        """The columns, in as many tables as it takes to break no word. Each repeats those that name a row."""
        texts, are_figures = self._texts(), self._figure_columns()
        columns = list(range(len(self.header)))
        widths = [2 + min(width, _LONGEST_WORD) for width in _widths(texts)]
        words = _widths([[max(text.split(), key=len, default="") for text in row] for row in texts])
        least = sum(widths[at] if are_figures[at] else 2 + min(words[at], _LONGEST_WORD) for at in columns)
        first = next((at for at in columns[1:] if are_figures[at]), 0)
        room = console.width + 2 - sum(widths[:first])
        if not (console.is_terminal and first and least > console.width + 2 and max(widths[first:]) <= room):
            return [columns]
        blocks: list[list[int]] = [[]]
        for at in columns[first:]:
            if sum(widths[each] for each in [*blocks[-1], at]) > room:
                blocks.append([])
            blocks[-1].append(at)
        return [columns[:first] + block for block in blocks]

    def _terminal(self, console: Console, shown: Sequence[int]) -> RichTable:
        table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        header, *rows = [[row[at] for at in shown] for row in self._texts()]
        are_figures = self._figure_columns()
        columns = [(name, are_figures[at]) for name, at in zip(header, shown, strict=True)]
        widths = _widths([header, *rows])
        # Only words wrap, unless that would leave them no room.
        needed = sum(
            2 + (width if figures else _NARROWEST)
            for width, (_, figures) in zip(widths, columns, strict=True)
        )
        for name, figures in columns:
            no_wrap = figures and needed <= console.width
            table.add_column(
                Text(name), justify="right" if figures else "left", overflow="fold", no_wrap=no_wrap
            )
        for row in rows:
            table.add_row(*map(Text, row))
        if not console.is_terminal:  # A file or a pipe has no edge to wrap at.
            table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
        return table

    def _texts(self) -> list[list[str]]:
        shared = set(self._shared_warnings())

        def marked(cell: Cell) -> str:
            if not isinstance(cell, WarnedCell):
                return _text(cell)
            return _text(cell.value) + (" †" if set(cell.warnings) - shared else "")

        return [[*map(marked, row)] for row in [self.header, *self.rows]]

    def _figure_columns(self) -> list[bool]:
        columns = zip(self.header, *self.plain_rows, strict=True)
        return [all(_FIGURE.fullmatch(text) for text in map(_text, values) if text) for _, *values in columns]


def score_text(value: float, official: float | None, remark: str = "") -> str:
    """With the official protocol's figure, if that is another."""
    return f"{value:.2f}{remark}" + ("" if official is None else f" (official {official:.2f})")


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text)).translate(_HTML)


def _latex_text(text: str) -> str:
    """Two hyphens, as in an option's name, would be set as one dash."""
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))


def _on_two_lines(title: str) -> str:
    first, _, rest = title.partition(" ")
    return rf"\shortstack[r]{{\strut {first}\\\strut {rest}}}" if rest else title


def _widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def _warned(*rows: Sequence[Cell]) -> list[WarnedCell]:
    return [cell for row in rows for cell in row if isinstance(cell, WarnedCell)]


def _warning_text(row: Sequence[Cell]) -> str:
    cells = _warned(row)
    return " ".join(
        f"[{warning.kind}] {f'{cell.subject}: ' if len(cells) > 1 else ''}{warning.message}"
        for cell in cells
        for warning in cell.warnings
    )


def _text(cell: Value) -> str:
    if isinstance(cell, float):
        return f"{cell:.2f}"
    return "" if cell is None else one_line(str(cell))


def _spreadsheet_cell(cell: Value) -> Value:
    return spreadsheet_text(one_line(cell)) if isinstance(cell, str) else cell
