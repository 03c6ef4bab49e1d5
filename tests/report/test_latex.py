"""LaTeX itself measures the tables."""

import re
import shutil
import subprocess
from datetime import date

import numpy as np
import pytest

import backtester
from backtester.report.latex import CUT
from tests.analysis.records import SHARPE, judged, market_returns, record_of, with_metadata

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")

LONG = "Ledoit-Wolf towards constant correlation, daily, long only, number {}"


def study(labels, settings=0, periods=0, seed=0):
    scales = dict(zip(labels, np.linspace(1, 2, len(labels)), strict=True))
    swept = {f"n={n}": {"portfolio.max_weight": n / 100} for n in range(settings)}
    returns = market_returns(scales, (settings, 72) if settings else (72,), seed=seed)
    years = {f"Year {y}": (date(y, 1, 1), date(y + 2, 12, 31)) for y in range(2005, 2005 + periods)}
    return judged(record_of(returns, settings=swept), versus=labels[0], periods=years)


def heights(tables, folder):
    """As shares of the page. LaTeX reports any line that is too wide."""
    boxes = (rf"\setbox0\vbox{{{each}}}\typeout{{tall \the\ht0+\the\dp0}}\box0" for each in tables)
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    text = start + "\n\\newpage\n".join(boxes) + r"\end{document}"
    (folder / "paper.tex").write_text(text, "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout
    assert "Overfull" not in run.stdout, run.stdout
    found = re.findall(r"tall ([\d.]+)pt\+([\d.]+)pt", run.stdout)
    assert len(found) == len(tables)
    return [(float(above) + float(below)) / 550 for above, below in found]


def test_the_default_table_fits_a_page_whatever_the_study(files, tmp_path):
    letters = [f"Strategy {letter}" for letter in "ABCDEFGH"]
    markets = {
        name: [backtester.Result(each) for each in (own, with_metadata(own, objective=SHARPE))]
        for name, own in {n: study(letters, seed=len(n)) for n in ("US", "Japan", "Europe")}.items()
    }
    whole = [study(letters[:2]), study(letters, 3), study(letters, 5), study(letters[:4], 3, 3)]
    whole += [study([LONG.format(i) for i in range(6)]), study(["W" * 60, "M" * 30], 2)]
    large = [study(letters[:3], 60), study([LONG.format(i) for i in range(18)])]
    tables = [backtester.Result(each).latex(bold=True) for each in (*whole, *large)]
    assert [CUT in each for each in tables] == [False] * len(whole) + [True] * len(large)
    tables += [backtester.combine(markets).latex()]
    tables += [
        backtester.Result(whole[0]).latex(columns=list(backtester.Result(whole[0]).summary)[:-1])
    ]
    tables += [files[name].decode() for name in ("table.tex", "summary.tex")]
    assert max(heights(tables, tmp_path)) < 0.95
