"""Tables as cells of text, for the terminal, HTML, LaTeX and Markdown alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

Form: TypeAlias = str | Callable[[Any], str]
"""A format specification or a function, for numbers. Empty for a column of text."""
MISSING = "n/a"


class Cells(NamedTuple):
    headers: list[str]
    rows: list[list[str]]
    """A row of one cell is the heading of the panel that follows it."""
    numeric: list[bool]

    def is_heading(self, row: list[str]) -> bool:
        return len(row) < len(self.headers)


def tabulate(
    frame: pd.DataFrame, columns: Mapping[str, tuple[str, Form]], panels: Sequence[str] = ()
) -> Cells:
    """``columns`` gives the header and form of each column to show, if the frame has it.

    The columns that ``panels`` names give headings between the rows instead.
    """
    shown = {
        name: column for name, column in columns.items() if name in frame and name not in panels
    }
    cells = [[_cell(value, form) for value in frame[name]] for name, (_, form) in shown.items()]
    rows, last = [], ""
    for names, *row in zip(frame.filter(items=panels).to_numpy(), *cells, strict=True):
        panel = ": ".join(filter(None, names))
        rows += [row] if panel == last else [[panel], row]
        last = panel
    headers, forms = [each[0] for each in shown.values()], [each[1] for each in shown.values()]
    return Cells(headers, rows, list(map(bool, forms)))


def _cell(value: Any, form: Form) -> str:
    if pd.isna(value):
        return MISSING if form else ""
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if not form:
        return str(value)
    return form(value) if callable(form) else format(value, "z" + form)


def yes_no(true: bool) -> str:
    return "yes" if true else "no"


SUMMARY: dict[str, tuple[str, Form]] = {
    "setting": ("Setting", ""),
    "strategy": ("Strategy", ""),
    "annual_return": ("Return", ".2%"),
    "annual_volatility": ("Volatility", ".2%"),
    "tracking_error": ("Tracking error", ".2%"),
    "sharpe": ("Sharpe", ".2f"),
    "max_drawdown": ("Max drawdown", ".1%"),
    "turnover": ("Turnover", ".2f"),
    "final_wealth": ("Final wealth", ",.2f"),
    "win_rate": ("Win rate", ".0%"),
    "in_best_set": ("Best set", yes_no),
    "ruined": ("Ruined", lambda rate: {0: "no", 1: "yes"}.get(rate, f"{rate:.1%}")),
}


def summary_table(summary: pd.DataFrame, active: bool = False, panels: Sequence[str] = ()) -> Cells:
    """``active`` says that tracking error is what the study judges."""
    frame = summary.reset_index()
    needed = {
        "tracking_error": active,
        "final_wealth": not active,
        "ruined": frame["ruined"].any(),
        "in_best_set": frame.dropna(subset="turnover")["strategy"].nunique() > 1,
        "win_rate": "win_rate" in frame
        and (frame["volatility_p90"] > frame["volatility_p10"]).any(),
    }
    return tabulate(
        frame, {k: column for k, column in SUMMARY.items() if needed.get(k, True)}, panels
    )
