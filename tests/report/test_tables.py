import numpy as np
from markdown_it import MarkdownIt

from backtester import Result
from backtester.report.latex import latex
from backtester.report.markup import markdown
from backtester.report.tables import Cells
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
    headers, rows, *_ = Result(record_of({"A": [-0.1, 0.05], "B": [-1, np.nan]}))._tables()[0]
    assert [dict(zip(headers, row, strict=True))["Ruined"] for row in rows] == ["0%", "100%"]
    assert rows[0][:5] == ["A", "-28.78%", "36.74%", "-0.82", "10.0%"]
    assert rows[1][:5] == ["B", "-100.00%", "n/a", "n/a", "100.0%"]


def test_markdown_reads_back_as_the_same_plain_text():
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown(HOSTILE))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert [[(part.type, part.content) for part in cell] for cell in cells[2::2]] == [
        [("text", label)] for label in LABELS
    ]


def test_latex_is_escaped_and_has_true_minus_signs():
    text = latex([HOSTILE])
    assert r"{[}first{]} 50\% \& \#1 & $-$1.5\% \\" in text
    assert r"\textbackslash{}input\{missing\}" in text
