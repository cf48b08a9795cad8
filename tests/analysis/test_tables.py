import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from toolkit.display.tables import Table


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1+1", " =1+1"])
def test_a_formula_stays_text_in_csv(text):
    assert Table(["name"], [[text]]).csv().splitlines()[1] == f"'{text.strip()}"


def test_numbers_stay_numbers_in_csv():
    assert Table(["a", "b", "c"], [[-1.23456, "-7", None]]).csv() == "a,b,c\n-1.23456,-7,\n"


def test_markup_stays_text():
    table = Table(["a_b"], [["<b>x|y</b> [l](u) 5% & $z$"]])
    assert r"&lt;b&gt;x\|y&lt;/b&gt; \[l\](u) 5% &amp; \$z\$" in table.markdown()
    assert r"a\_b" in table.latex() and r"5\% \& \$z\$" in table.latex()


def test_a_terminal_gets_no_control_sequence_or_markup():
    console = Console(file=io.StringIO(), width=20)
    Table(["output"], [["\x1b[2J[bold]a long output that is not cut"]]).print(console)
    assert r"\x1b[2J[bold]a long output that is not cut" in console.file.getvalue()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text(), min_size=2, max_size=2))
def test_no_text_adds_a_row_or_a_column(cells):
    table = Table(["a", "b"], [cells])
    assert [len(row) for row in csv.reader(io.StringIO(table.csv()))] == [2, 2]
    assert [line.count(" | ") for line in table.markdown().splitlines()] == [1, 1, 1]
    assert len(table.latex().splitlines()) == 7


def test_a_wide_latex_table_has_its_titles_on_two_lines():
    titles = ["System", *["Leaves AllCorrect"] * 4]
    assert r"System & \shortstack[r]{\strut Leaves\\\strut AllCorrect} & " in Table(titles, []).latex()
    assert r"System & Leaves AllCorrect \\" in Table(titles[:2], []).latex()


def test_an_option_keeps_its_hyphens_in_latex():
    assert "-{}-set" in Table(["a"], [], notes=["--set"]).latex()


@pytest.mark.parametrize(("width", "tables"), [(80, 2), (120, 1)])
def test_a_narrow_terminal_breaks_no_name_or_figure(width, tables):
    header = ["metric", "run", "score", "difference", "95% interval", "p", "fixed"]
    row = [
        "leaves_all_correct",
        "smollm2-135m-instruct",
        "28.88",
        "-62.03",
        "[-68.52, -54.57]",
        "<0.001",
        "116",
    ]
    console = Console(file=io.StringIO(), width=width, force_terminal=True, color_system=None)
    Table(header, [row]).print(console)
    shown = console.file.getvalue()
    assert [shown.count(cell) for cell in row] == [tables, tables, 1, 1, 1, 1, 1]
    assert max(map(len, shown.splitlines())) <= width
