"""Users' text kept as text in LaTeX, and cells as Markdown."""

import re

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


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(LATEX))


def markdown(cells: Cells) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|~$&]", r"\\\g<0>", one_line(text))

    rule = ["---:" if numeric else ":---" for numeric in cells.numeric]
    rows = ["| " + " | ".join(map(plain, row)) + " |" for row in (cells.headers, rule, *cells.rows)]
    return "\n".join([*rows, *(f"\n{plain(note)}" for note in cells.notes)]) + "\n"


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
