"""What the audit's findings did to the result, in sentences for the verdict."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.analysis import metrics
from backtester.analysis.paths import Paths
from backtester.analysis.words import counted, day, listed, share
from backtester.engine.record import Record
from backtester.linalg import Array

MATTERS, REORDERS = 0.01, 0.001
"""A relative change of a volatility that is worth telling, and one that is if the order changes."""
HEAVY_AT_PEAK, HEAVY_ON_AVERAGE = 0.1, 0.02
TOO_PINNED_TO_SPREAD = 0.75
NAMED = 4


def sentences(record: Record) -> list[str]:
    """Nothing, unless flagged moves or pinned stocks weigh on the result."""
    is_pinned = record.flagged["kind"] == "pinned"
    if not len(is_pinned):
        return []
    paths = Paths.of(record)
    return [
        *_on_moves(record.flagged[~is_pinned], paths),
        *_on_pins(record.flagged[is_pinned], paths),
    ]


def _on_moves(moves: pd.DataFrame, paths: Paths) -> list[str]:
    if moves.empty:
        return []
    books = paths.record.books
    without = _risk_with(books - _on_books(moves, "contribution", paths), paths)
    setting, matters = _most_changed(paths, without)
    if not matters:
        return []
    moves = _in_setting(moves, paths, setting)
    by_move = moves.assign(
        effect=moves["contribution"] ** 2, size=moves["contribution"] / moves["weight"]
    ).groupby(["asset", "date"], as_index=False)
    worst = by_move.agg({"effect": "sum", "size": "first"}).sort_values("effect", ascending=False)
    names = (
        f"{asset} {size:+.0%} on {day(date)}" for asset, date, _, size in worst.to_numpy().tolist()
    )
    return [
        f"{_where(paths, setting)} strategies held {counted(len(worst), 'move')} that the audit "
        f"flags: {listed(names, NAMED)}.",
        f"Without {'them' if len(worst) > 1 else 'it'}, {_outcome(paths, without, setting)}.",
        "If they are faults in the data, `backtester check --corrections FILE` proposes mendings.",
    ]


def _on_pins(pins: pd.DataFrame, paths: Paths) -> list[str]:
    if pins.empty:
        return []
    keys = [*paths.keys[: bool(paths.settings)], "strategy"]
    pins = pins.assign(size=pins["weight"].abs() / (len(paths.draws) or 1))
    by_date = pins.groupby([*keys, "date"])["size"].sum().groupby(keys)
    dates = paths.record.rebalances.groupby(keys)["date"].nunique()
    peaks, means = by_date.max(), (by_date.sum() / dates).dropna()
    if peaks.max() < HEAVY_AT_PEAK and means.max() < HEAVY_ON_AVERAGE:
        return []
    heaviest = (peaks / HEAVY_AT_PEAK).combine(means / HEAVY_ON_AVERAGE, max).idxmax()
    setting = paths.settings.index(heaviest[0]) if paths.settings else 0
    strategy = heaviest[-1] if paths.settings else heaviest
    own = _in_setting(pins[pins["strategy"] == strategy], paths, setting)
    names = own.groupby("asset")["size"].sum().sort_values(ascending=False).index
    where = f"At {paths.settings[setting]}, " if paths.settings else ""
    books, left_out = _spread(pins, paths)
    without = _risk_with(books, paths)
    told = [
        f"{where}{strategy} held up to {share(peaks[heaviest])}, and {share(means[heaviest])} on "
        f"average, in stocks that look pinned to a takeover offer: {listed(names, NAMED)}."
    ]
    if np.isfinite(without[setting]).all() and _matters(_mean_risk(paths), without)[setting]:
        aside = ", and without the periods that held little else" if left_out else ""
        told.append(
            f"With that weight spread over the other holdings{aside}, "
            f"{_outcome(paths, without, setting)}."
        )
    return [*told, "universe.skip_pinned keeps such stocks out."]


def _spread(pins: pd.DataFrame, paths: Paths) -> tuple[pd.DataFrame, bool]:
    """The books if pinned stocks, taken to earn nothing, gave their weight to the others."""
    books, rebalances = paths.record.books, paths.record.rebalances
    dates = books.index.get_level_values(-1).unique().sort_values()

    def from_the_next_row(table: pd.DataFrame) -> Array:
        following = dates.searchsorted(table["date"], side="right")
        inside = following < len(dates)
        return _on_books(table[inside].assign(date=dates[following[inside]]), "weight", paths)

    decided = from_the_next_row(rebalances.assign(weight=1.0)) > 0
    weights = pd.DataFrame(np.where(decided, from_the_next_row(pins), np.nan)).ffill().to_numpy()
    left_out = (weights > TOO_PINNED_TO_SPREAD).any(axis=1, keepdims=True)
    return books / np.where(left_out, np.nan, 1 - np.nan_to_num(weights)), bool(left_out.any())


def _on_books(table: pd.DataFrame, column: str, paths: Paths) -> Array:
    """A column of the table, summed into the shape of the books."""
    books = paths.record.books
    labels = pd.MultiIndex.from_frame(table[[*paths.keys, "date"]]) if paths.keys else table["date"]
    rows, columns = books.index.get_indexer(labels), books.columns.get_indexer(table["strategy"])
    totals = np.zeros(books.shape)
    np.add.at(totals, (rows, columns), np.where(rows < 0, 0, table[column].to_numpy(float)))
    return totals


def _risk_with(books: pd.DataFrame, paths: Paths) -> Array:
    """By setting and strategy, judged as the study is. A ruin cannot be undone in the books."""
    record, metadata = paths.record, paths.record.metadata
    only_books = {
        "frequency": metadata.books_frequency,
        "periods_per_year": metadata.books_per_year,
    }
    changed = replace(
        record,
        metadata=metadata.model_copy(update=only_books),
        books=books,
        returns=books,
        reference=record.books_reference,
    )
    without = _mean_risk(Paths.of(changed, paths.frequency))
    return np.where(_ruined(paths), _mean_risk(paths), without)


def _ruined(paths: Paths) -> NDArray[np.bool_]:
    return np.logical_or.reduce(metrics.ruined(paths.books.values), axis=1)


def _mean_risk(paths: Paths) -> Array:
    return paths.risk.mean(axis=1)


def _changes(risk: Array, without: Array) -> Array:
    return np.nan_to_num(np.abs(without - risk) / np.where(risk > 0, risk, np.nan)).max(axis=1)


def _matters(risk: Array, without: Array) -> NDArray[np.bool_]:
    reordered = (risk.argsort(axis=1) != without.argsort(axis=1)).any(axis=1)
    return _changes(risk, without) > np.where(reordered, REORDERS, MATTERS)


def _most_changed(paths: Paths, without: Array) -> tuple[int, bool]:
    risk = _mean_risk(paths)
    matters = _matters(risk, without)
    return int((_changes(risk, without) * matters).argmax()), bool(matters.any())


def _in_setting(table: pd.DataFrame, paths: Paths, setting: int) -> pd.DataFrame:
    return table[table["setting"] == paths.settings[setting]] if paths.settings else table


def _where(paths: Paths, setting: int) -> str:
    return f"At {paths.settings[setting]}, the" if paths.settings else "The"


def _outcome(paths: Paths, without: Array, setting: int) -> str:
    was, now = _mean_risk(paths)[setting], without[setting]
    order = now.argsort(kind="stable")
    ruined = _ruined(paths)[setting]
    figures = [
        f"{paths.strategies[k]} {now[k]:.2%} (not {was[k]:.2%})" for k in order if not ruined[k]
    ]
    measure = "tracking error" if paths.active else "volatility"
    if len(order) == 1:
        return f"{measure} would be {now[0]:.2%}, not {was[0]:.2%}"
    same = (order == was.argsort(kind="stable")).all()
    effect = "stay the same, with" if same else "change to"
    return f"the ranking by {measure} would {effect} {listed(figures)}"
