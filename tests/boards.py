"""Fixtures for the tests of comparisons, reports and the leaderboard: data of our own, runs and a browser."""

import json
import shutil
from pathlib import Path

import pytest

import toolkit
from toolkit.core.places import BUILTIN
from toolkit.data.examples import load_dataset
from toolkit.leaderboard.rescoring import find_builtin_task

ROWS = 200
SCRIPT = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>"


class Workshop:
    """Lays out data for the built-in tasks, and makes runs on it."""

    def __init__(self, data):
        self.data = data
        self.write_numbers()

    def write(self, task, rows, split=None):
        spec = find_builtin_task(task)
        path = self.data / spec.data.splits[split or spec.data.default_split].path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(map(json.dumps, rows)) if path.suffix == ".jsonl" else json.dumps(rows))

    def write_numbers(self, first=1000):
        rows = [
            {
                "news": f"The harbour counted {number} pelicans.",
                "masked headline": "____ Pelicans Seen",
                "calculation": f"Copy({number})" if number % 4 else f"Add({number - 1},1)",
                "ans": str(number),
            }
            for number in range(first, first + ROWS)
        ]
        self.write("numhg_reasoning", rows)

    def copy_sample(self, task, times=1):
        """The sample's rows stand in for the default split. Returns their gold."""
        spec = find_builtin_task(task)
        lines = (BUILTIN / "tasks" / spec.data.splits["sample"].path).read_text().splitlines()
        self.write(task, [json.loads(line) for line in lines] * times)
        if spec.data.corpus:
            shutil.copy(BUILTIN / "tasks" / spec.data.sample_corpus.path, self.data / spec.data.corpus.path)
        return self.golds(task)

    def golds(self, task):
        return [example.gold for example in load_dataset(find_builtin_task(task), download=False).examples]

    def run(self, name, wrong=(), task="numhg_reasoning", output="0", **options):
        """A run that gives the gold, but `output` in the `wrong` rows."""
        outputs = [output if row in wrong else gold for row, gold in enumerate(self.golds(task))]
        return toolkit.score(task, outputs, name=name, out=Path("runs", name), **options).folder

    def submit(self, name, wrong=range(50), **options):
        return toolkit.submit(self.run(name, wrong, **options), name)

    def submit_three(self):
        """Two systems that a paired test cannot separate, and one that it can."""
        for name, wrong in [("best", range(20)), ("close", range(1, 23)), ("far", range(80))]:
            self.submit(name, wrong)


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


@pytest.fixture
def workshop(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLKIT_DATA_DIR", str(tmp_path / "data"))
    return Workshop(tmp_path / "data")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="the page tests need playwright")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the page tests need chromium on PATH")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with playwright.sync_playwright() as driver:
        arguments = [*offline, "--disable-quic", "--disable-gpu", "--no-first-run"]
        launched = driver.chromium.launch(executable_path=chromium, args=arguments)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Open a file. It must raise no error, run no injected script and fetch nothing."""
    context = browser.new_context(offline=True)
    errors, requests = [], []

    def open_page(path, width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: request.is_navigation_request() or requests.append(request.url))
        page.goto(Path(path).resolve().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_page
    hacked = [page.evaluate("window.hacked") for page in context.pages]
    context.close()
    assert not errors and not requests and not any(hacked)
