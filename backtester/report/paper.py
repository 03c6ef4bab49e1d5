"""The table for a paper, of one run or several: a panel for each market, setting and period."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from backtester.analysis.inference.pairwise import Contest
from backtester.analysis.measures import MEASURES
from backtester.analysis.report_data import ReportData
from backtester.analysis.words import listed
from backtester.config.evaluation import Evaluation, TableSettings
from backtester.errors import InputError
from backtester.report import latex
from backtester.report.columns import definitions, measure_columns, shared_notes
from backtester.report.tables import Cells, cell, tabulate
from backtester.settings import SettingError, suggest

By: TypeAlias = Literal["setting", "period"] | None

WHOLE = "Whole study"
STARS = (0.1, 0.05, 0.01)
DEFAULT_COLUMNS = 6
MAX_HEIGHT_OF_PANELS = 52
"""A height in ems. A taller default table has its settings or periods put across."""
LEVELS = {
    "market": "Only combined runs have markets.",
    "setting": "This study has no sweep.",
    "period": "This study has no evaluation.periods. Name some, or use result.between(start, end).",
}
"""The levels of panels, and what to say of a study that lacks one."""
TESTS = {"hac": "Ledoit and Wolf's HAC test", "bootstrap": "Ledoit and Wolf's bootstrap"}


def check_table(evaluation: Evaluation, *, swept: bool, benchmark: bool) -> None:
    """Refuse a table that the study cannot give, before it runs."""
    place, across = ("evaluation", "table"), evaluation.table.across
    _check_columns(evaluation.table.columns, benchmark, (*place, "columns"))
    if across and not {"setting": swept, "period": evaluation.periods}.get(across, True):
        raise SettingError(LEVELS[across], (*place, "across"))


def _check_columns(names: list[str] | None, benchmark: bool, place: tuple[str, ...]) -> None:
    for name in names or ():
        if name not in MEASURES:
            raise SettingError(f"{name!r} is not a measure. {suggest(name, MEASURES)}", place)
        if MEASURES[name].section == "benchmark" and not benchmark:
            raise SettingError(f"{name} needs a benchmark. Set data.benchmark.", place)


class PaperTable:
    """The table of (market, run) pairs. An option that is None comes from the first's config."""

    def __init__(self, runs: Sequence[tuple[str, ReportData]], by: By = None, **options: Any):
        chosen = {key: value for key, value in options.items() if value is not None}
        if isinstance(chosen.get("columns"), str):
            chosen["columns"] = [chosen["columns"]]
        self.options = TableSettings(**runs[0][1].metadata.evaluation.table.model_dump() | chosen)
        benchmark = any("beta" in data.summary for _, data in runs)
        _check_columns(chosen.get("columns") and self.options.columns, benchmark, ("columns",))
        if by not in (None, "setting", "period"):
            raise InputError(f"A table has no panels by {by!r}. Use 'setting', 'period' or None.")
        self.runs: dict[str, dict[str, ReportData]] = defaultdict(dict)
        for market, data in runs:
            self.runs[data.metadata.objective.title][market] = data
        whole = WHOLE if not by and any(data.periods for _, data in runs) else ""
        self.figures = {
            title: pd.concat({m: _figures(d, by, whole) for m, d in own.items()}, names=["market"])
            for title, own in self.runs.items()
        }
        index = pd.concat(each.index.to_frame() for each in self.figures.values())
        self.sizes = {level: index[level].nunique() for level in LEVELS if any(index[level])}
        for level in ("period" if by == "period" else None, chosen.get("across")):
            if level and level not in self.sizes:
                cause = f"by={by!r} leaves them out." if by not in (None, level) else LEVELS[level]
                raise InputError(f"The table has no panels by {level}. {cause}")
        self.across = self.options.across if self.options.across in self.sizes else None

    def frame(self) -> pd.DataFrame:
        """The figures, as decimals, with the tests of those that have any."""
        tables = {}
        for title, figures in self.figures.items():
            names = self._names(title, self.across)
            tests = ["in_best_set"] * (not self.options.columns and not self.across)
            tests += ["tested", "p_value", "stars"] * bool({"loss", self._loss(title)} & {*names})
            tests += ["sharpe_p_value", "sharpe_stars"] * ("sharpe" in names)
            tables[title] = figures.reindex(columns=[*names, *figures.filter(items=tests)])
        blank = [level for level in LEVELS if level not in self.sizes]
        table = pd.concat(tables, names=["objective"])
        table = table.droplevel(["objective"] * (len(tables) == 1) + blank)
        return _side_by_side(table, self.across) if self.across else table

    def latex(self) -> str:
        """Unless the user chose its columns or what stands across, the table fits a page."""
        return latex.latex(self.cells, one_page=not (self.options.columns or self.across))

    @cached_property
    def cells(self) -> list[Cells]:
        """A table for each objective, since each has its own loss."""
        if self.options.columns or self.across:
            return [self._cells(title, self.across) for title in self.runs]
        # By default: panels alone if they are short, or else what fits across, markets first.
        levels = sorted(self.sizes, key=lambda level: (level != "market", -self.sizes[level]))
        tried = []
        for across in levels if "market" in levels else [None, *levels]:
            tried.append([self._cells(title, across) for title in self.runs])
            if latex.height(tried[-1]) <= (latex.HEIGHT if across else MAX_HEIGHT_OF_PANELS):
                return tried[-1]
        return min(tried, key=latex.height)

    def _cells(self, title: str, across: str | None) -> Cells:
        names, (data, *_) = self._names(title, across), self.runs[title].values()
        texts = pd.DataFrame(self._texts(self.figures[title], names, data))
        gap = "Gap" if data.loss == "sharpe" else "Ratio"
        headers = {k: label for k, (label, _) in measure_columns(MEASURES, data.loss_name).items()}
        texts = texts.rename(columns=headers | {"loss": headers[data.loss], "tested": gap})
        texts = _side_by_side(texts, across) if across else texts
        columns = {i: (header, str) for i, header in enumerate(texts.columns.get_level_values(-1))}
        corner = {"strategy": (title if len(self.runs) > 1 else "Strategy", "")}
        cells = tabulate(texts.set_axis(columns, axis=1).reset_index(), corner | columns, [*LEVELS])
        tested = self.figures[title].groupby([*LEVELS])["is_tested"].any() & self.options.best_set
        figures = self.figures[title]
        notes = {
            m: _notes(each, names, tested, figures.loc[m]) for m, each in self.runs[title].items()
        }
        for market, each in self.runs[title].items():
            where = f", in the table of {title}." if len(self.runs) > 1 else "."
            notes[market] += [note[:-1] + where for note in each.strategy_notes()]
        groups = ["", *texts.columns.get_level_values(0)] if across else []
        return cells._replace(groups=groups, notes=shared_notes(notes))

    def _texts(self, figures: pd.DataFrame, names: list[str], data: ReportData) -> dict[str, Any]:
        """A dagger stands on the loss. Stars stand on the figure that was tested."""
        texts, daggers = {}, figures["in_best_set"] & figures["is_tested"] & self.options.best_set
        stars = figures.reindex(columns=["stars", "sharpe_stars"]).astype(object).fillna("")
        for name, values in figures.reindex(columns=names).items():
            key = data.loss if name == "loss" else name
            values = figures[key] if key == "sharpe" else values
            texts[name] = values.apply(cell, form=MEASURES[key].form)
            if self.options.bold and (best := MEASURES[key].best):
                alive = values.where(figures["ruined"] == 0)
                texts[name] += np.where(alive == alive.groupby([*LEVELS]).transform(best), "!", "")
            if key == data.loss:
                texts[name] += np.where(daggers, "†", "")
            elif key == "sharpe":
                texts[name] += stars["sharpe_stars"]
            if key == data.loss and "tested" in figures:
                tested = (
                    figures["tested"].apply(cell, form=".3f").where(figures["is_rival"] == 1, "")
                )
                texts["tested"] = tested + stars["stars"]
        return texts

    def _loss(self, title: str) -> str:
        return next(iter(self.runs[title].values())).loss

    def _names(self, title: str, across: str | None) -> list[str]:
        loss, known = self._loss(title), self.figures[title]
        if self.options.columns:
            return list(dict.fromkeys(self.options.columns))
        if across:
            return [loss if len(self.runs) == 1 else "loss"]
        first = ["mean_return", "annual_volatility", "target_volatility"]
        first = ["active_return", loss] if loss == "tracking_error" else first
        third = "ratio" if loss in first else loss
        rest = [third, "turnover", "gross_leverage", "short_share"]
        return list(known.filter(items=first + rest))[:DEFAULT_COLUMNS]


def _figures(data: ReportData, by: By, whole: str) -> pd.DataFrame:
    """Every measure and test, by setting, period and strategy. ``whole`` names the whole study."""
    periods = {} if by == "setting" else data.periods
    periods = periods if by and periods else {whole: data} | periods
    tables = {}
    for name, each in periods.items():
        tables[name] = table = each.named_summary.assign(
            loss=each.named_summary[each.loss] * (-1 if each.loss == "sharpe" else 1),
            is_tested=np.concatenate([own.tests.is_tested for own in each.contests.values()]),
        )
        if versus := data.metadata.evaluation.versus:
            tests = pd.concat(map(Contest.against_versus, each.contests.values()))
            tests.index = table.index
            table["tested"] = tests["tested"]
            table["is_rival"] = table.index.get_level_values(-1) != versus
            for prefix in [""] if data.loss == "sharpe" else ["", "sharpe_"]:
                p_values = table[f"{prefix}p_value"] = tests[f"{prefix}p_value"]
                table[f"{prefix}stars"] = ["*" * sum(p < x for x in STARS) for p in p_values]
    found = pd.concat(tables, names=["period"]).swaplevel(0, 1)
    return found.iloc[np.argsort(pd.factorize(found.index.get_level_values(0))[0], kind="stable")]


def _side_by_side(table: pd.DataFrame, level: str) -> pd.DataFrame:
    parts = {name: part.droplevel(level) for name, part in table.groupby(level=level, sort=False)}
    return pd.concat(parts, axis=1, names=[level, None], sort=False)


def _notes(
    data: ReportData, names: list[str], tested: pd.Series, figures: pd.DataFrame
) -> list[str]:
    """Sentences that make the table stand alone. ``tested`` tells the panels that have daggers."""
    returns, versus, contest = data.returns, data.metadata.evaluation.versus, data.contest
    test = TESTS.get(contest.method, "the cosine test")
    has_loss = bool({"loss", data.loss} & set(names))
    sources = [f"Annual, from {returns.frequency} returns"]
    if has_loss and data.loss == "loss":
        mean = f"The {data.loss_name} is a mean over {contest.block}s"
        sources = [*sources * (len(names) > 1), f"{mean}, from {returns.loss_frequency} returns"]
    sources[0] += ", net of costs" * data.has_costs
    sources[0] += f", averaged over {len(returns.draws)} draws" * (len(returns.draws) > 1)
    notes = [*(f"{each}." for each in sources), *definitions(names)]
    if has_loss and tested.any():
        notes.append(f"† May be the best, at 5% by {test}.")
        notes += ["A panel without † could not be tested."] * (not tested.all())
    if has_loss and versus and contest.is_sharpe:
        notes.append(f"Gap is the Sharpe ratio less that of {versus}.")
    elif has_loss and versus:
        span = "over the period" if contest.method in TESTS else f"in a typical {contest.block}"
        notes.append(f"Ratio is the {data.loss_name} over that of {versus}, {span}.")
    p_values = ["p_value"] * has_loss + ["sharpe_p_value"] * ("sharpe" in names)
    if figures.filter(items=p_values).notna().any(axis=None):
        notes.append(f"*, **, *** Differs from {versus} at 10%, 5%, 1%, by {test}.")
    ruined = listed(figures.index[figures["ruined"] > 0].unique(level=-1))
    return notes + [f"Not compared where all wealth was lost: {ruined}."] * bool(ruined)
