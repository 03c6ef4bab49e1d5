"""Every example in the manual, every example script and every shipped config runs."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import backtester
from backtester.cli import app
from backtester.config.loader import read_document
from backtester.config.study import StudySettings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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
        elif language == "yaml":
            check_yaml(text)
        elif page.name == "tutorial.md":
            for line in text.splitlines():
                command(*shlex.split(line)[1:])


@pytest.mark.parametrize("page", PAGES, ids=names)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=names)
def test_an_example_script_draws_its_picture(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert list(tmp_path.glob("*.png"))


@pytest.mark.parametrize("config", [c for c in STUDIES if "yahoo" not in c.name], ids=names)
def test_a_shipped_study_runs_on_its_last_years(config):
    """The Yahoo config and the simulations run among their own tests."""
    years = 4 if "monthly" in config.name else 3 if "weekly" in config.name else 2
    document = read_document(config, [f"data.start={2012 - years}-12", "rebalance=quarterly"])
    summary = backtester.run(document.values, jobs=1).summary
    assert summary.index.tolist() == list(document.values["strategies"])
    assert summary["annual_volatility"].between(0.03, 0.5).all()
