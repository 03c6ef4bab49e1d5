"""Every example in the manual, every example script and every shipped config runs."""

import doctest
import pkgutil
import re
import runpy
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest
from typer.testing import CliRunner

import backtester
from backtester.cli import app
from backtester.config.loader import read_document
from backtester.config.study import StudySettings
from backtester.estimators.registry import built_in
from benchmarks.headlines import headlines
from benchmarks.pages import read_section

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = re.findall(r"^\| `(backtester\.[\w.]+)`", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
PUBLIC += (f"backtester.estimators.{kind.__name__}" for kind in built_in().values())
STUDIES = sorted(set((ROOT / "configs").glob("*.yaml")) - set((ROOT / "configs").glob("simulate*")))


def names(path):
    return path.name


def command(*arguments):
    outcome = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output


def check_yaml(text):
    """A block that starts with a file's name is saved as that file."""
    name = re.match(r"# (\S+\.yaml)\n", text)
    path = Path(name[1] if name else "example.yaml")
    path.write_text(text, "utf-8")
    document = read_document(path)
    if "strategies" in document.values:
        document.validate(StudySettings)
    else:
        document.with_values({"strategies.S": "sample"}).validate(StudySettings)


@pytest.mark.parametrize("page", PAGES, ids=names)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("init")
    namespace = {"__name__": "example"}
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        if language == "python":
            exec(text, namespace)
        elif "skfolio." in text and not find_spec("skfolio"):
            continue
        elif language == "yaml":
            check_yaml(text)
        elif page.name in ("tutorial.md", "fund.md"):
            for line in text.splitlines():
                command(*shlex.split(line)[1:])


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thing, runner = pkgutil.resolve_name(name), doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for example in doctest.DocTestFinder().find(thing, name):
        runner.run(example)
    assert runner.tries
    assert not runner.failures


def test_the_api_reference_lists_every_export():
    assert {f"backtester.{name}" for name in backtester.__all__} <= set(PUBLIC)
    listed = (ROOT / "docs/estimators.md").read_text("utf-8")
    assert all(f"`{kind.__name__}`" in listed for kind in built_in().values())


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=names)
def test_an_example_script_draws_its_picture(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert list(tmp_path.glob("*.png"))


@pytest.mark.parametrize("config", [c for c in STUDIES if "yahoo" not in c.name], ids=names)
def test_a_shipped_study_runs_on_its_last_years(config):
    """The Yahoo config and the simulations run among their own tests."""
    years = {"sp500_monthly": 4, "sp500_weekly": 3, "markowitz": 6}.get(config.stem, 2)
    shorter = [f"data.start={2012 - years}-12", "rebalance=quarterly"]
    fewer = ["sweep={universe.draws.size: [20]}"] if config.stem == "markowitz" else []
    document = read_document(config, shorter + fewer)
    summary = backtester.run(document.values, jobs=1).summary
    assert summary.index.get_level_values("strategy").tolist() == list(
        document.values["strategies"]
    )
    assert summary["annual_volatility"].between(0.03, 0.5).all()


def test_the_readmes_figures_are_those_of_the_tables():
    assert read_section("README.md", "headlines") == headlines()
