"""Cells as LaTeX and as Markdown, with users' text kept as text."""

import re
from collections.abc import Sequence

from backtester.report.tables import Cells

GREEK = (
    "αalpha βbeta γgamma δdelta εvarepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi "
    "ρrho σsigma τtau υupsilon φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma "
    "ΦPhi ΨPsi ΩOmega"
)
LATEX = str.maketrans(
    {symbol: "\\" + symbol for symbol in "&%$#_{}"}
    # Braces keep these from being read as options of the \\ before them.
    | {symbol: "{" + symbol + "}" for symbol in "[]*"}
    # pdfLaTeX stops at these.
    | {word[0]: f"$\\{word[1:]}$" for word in f"{GREEK} ≤leq ≥geq ≈approx †dagger ∞infty".split()}
    | {
        "−": "$-$",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)
MARKS = re.compile("[*†]+$")


def latex(cells: Cells, notes: Sequence[str] = ()) -> str:
    """A ``tabular`` for the booktabs package, with a line under it for each note."""

    def across(text: str) -> str:
        return rf"\multicolumn{{{len(cells.headers)}}}{{l}}{{{text}}} \\"

    def line(row: list[str]) -> str:
        if cells.is_heading(row):
            return r"\addlinespace" + "\n" + across(rf"\textit{{{latex_text(row[0])}}}")
        pairs = zip(row, cells.numeric, strict=True)
        return " & ".join(_number(c) if numeric else latex_text(c) for c, numeric in pairs) + r" \\"

    def column(i: int) -> str:
        if not cells.numeric[i]:
            return "l"
        marked = any(MARKS.search(row[i]) for row in cells.rows if not cells.is_heading(row))
        return r"r@{\hspace{2.4em}}" if marked else "r"

    alignment = "".join(map(column, range(len(cells.headers))))
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(latex_text, cells.headers)) + r" \\",
        r"\midrule",
        *map(line, cells.rows),
        r"\bottomrule",
        *(across(rf"\footnotesize {latex_text(note)}") for note in notes),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(LATEX))


def _number(cell: str) -> str:
    """Its stars and dagger take no width, so that the digits stay in line."""
    figure = MARKS.sub("", cell)
    marks = cell[len(figure) :].replace("†", r"\dagger").replace("*", "{*}")
    return latex_text(figure).replace("-", "$-$") + (marks and rf"\rlap{{$^{{{marks}}}$}}")


def markdown(cells: Cells) -> str:
    def line(row: list[str]) -> str:
        texts = (re.sub(r"[\\`*_\[\]<>|~$&]", r"\\\g<0>", one_line(cell)) for cell in row)
        return "| " + " | ".join(texts) + " |\n"

    rule = ["---:" if numeric else ":---" for numeric in cells.numeric]
    return "".join(map(line, [cells.headers, rule, *cells.rows]))


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
