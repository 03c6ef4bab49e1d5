import shutil
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt

from backtester.analysis import summarize
from backtester.report.markup import latex, markdown
from backtester.report.tables import Cells, summary_table
from tests.analysis.records import record_of

LABELS = [
    "[first] 50% & #1",
    "*$x_1^2$* {a} ~b~",
    r"\input{missing} \\",
    "<script>|</script> &amp;",
    "α ≤ 0.5, ν = ∞",
    "=A1 -- `code` [link](x)",
]
HOSTILE = Cells(["Strategy", "Return"], [[label, "-1.5%"] for label in LABELS], [False, True])


def test_summary_table():
    headers, rows, _ = summary_table(summarize(record_of({"A": [-0.1, 0.05], "B": [-1, np.nan]})))
    assert [dict(zip(headers, row, strict=True))["Ruined"] for row in rows] == ["no", "yes"]
    assert rows[0][:5] == ["A", "-28.78%", "36.74%", "-0.82", "10.0%"]
    assert rows[1][:5] == ["B", "-100.00%", "n/a", "n/a", "100.0%"]


def test_markdown_reads_back_as_the_same_plain_text():
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown(HOSTILE))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert [[(part.type, part.content) for part in cell] for cell in cells[2::2]] == [
        [("text", label)] for label in LABELS
    ]


def test_latex_is_escaped_and_has_true_minus_signs():
    lines = latex(HOSTILE).splitlines()
    assert lines[0] == r"\begin{tabular}{lr}"
    assert lines[4] == r"{[}first{]} 50\% \& \#1 & $-$1.5\% \\"
    assert lines[6].startswith(r"\textbackslash{}input\{missing\}")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(files, tmp_path):
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    tables = latex(HOSTILE) + files["table.tex"].decode()
    (tmp_path / "paper.tex").write_text(preamble + tables + r"\end{document}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
