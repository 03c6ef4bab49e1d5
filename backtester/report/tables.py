"""Tables as cells of text, for the terminal, HTML, LaTeX and Markdown alike."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

Form: TypeAlias = str | Callable[[Any], str]
"""A format specification or a function, for numbers. Empty for a column of text."""
MISSING = "n/a"


class Table(NamedTuple):
    headers: list[str]
    rows: list[list[str]]
    numeric: list[bool]


def tabulate(frame: pd.DataFrame, columns: Mapping[str, tuple[str, Form]]) -> Table:
    """``columns`` gives the header and form of each column to show, if the frame has it."""
    shown = {name: column for name, column in columns.items() if name in frame}
    cells = [[_cell(value, form) for value in frame[name]] for name, (_, form) in shown.items()]
    return Table(
        [header for header, _ in shown.values()],
        [list(row) for row in zip(*cells, strict=True)],
        [bool(form) for _, form in shown.values()],
    )


def _cell(value: Any, form: Form) -> str:
    if pd.isna(value):
        return MISSING if form else ""
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if not form:
        return str(value)
    return form(value) if callable(form) else format(value, "z" + form)


SUMMARY: dict[str, tuple[str, Form]] = {
    "setting": ("Setting", ""),
    "strategy": ("Strategy", ""),
    "annual_return": ("Return", ".2%"),
    "annual_volatility": ("Volatility", ".2%"),
    "sharpe": ("Sharpe", ".2f"),
    "max_drawdown": ("Max drawdown", ".1%"),
    "turnover": ("Turnover", ".2f"),
    "final_wealth": ("Final wealth", ",.2f"),
    "win_rate": ("Win rate", ".0%"),
    "ruined": ("Ruined", lambda rate: {0: "no", 1: "yes"}.get(rate, f"{rate:.1%}")),
}


def summary_table(summary: pd.DataFrame) -> Table:
    unneeded = [] if summary["ruined"].any() else ["ruined"]
    if "win_rate" in summary and not (summary["volatility_p90"] > summary["volatility_p10"]).any():
        unneeded.append("win_rate")  # There is only one draw.
    return tabulate(summary.drop(columns=unneeded).reset_index(), SUMMARY)


LATEX = str.maketrans(
    {symbol: "\\" + symbol for symbol in "&%$#_{}"}
    # Braces keep these from being read as options of the \\ before them.
    | {symbol: "{" + symbol + "}" for symbol in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def latex(table: Table) -> str:
    """A ``tabular`` for the booktabs package."""

    def line(cells: list[str], numeric: list[bool]) -> str:
        texts = [re.sub("-(?=-)", "-{}", one_line(cell).translate(LATEX)) for cell in cells]
        signed = [t.replace("-", "$-$") if n else t for t, n in zip(texts, numeric, strict=True)]
        return " & ".join(signed) + r" \\"

    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        line(table.headers, [False] * len(table.headers)),
        r"\midrule",
        *(line(row, table.numeric) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        texts = (re.sub(r"[\\`*_\[\]<>|~$&]", r"\\\g<0>", one_line(cell)) for cell in cells)
        return "| " + " | ".join(texts) + " |\n"

    rule = ["---:" if numeric else ":---" for numeric in table.numeric]
    return "".join(map(line, [table.headers, rule, *table.rows]))


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
