"""What the audit's findings did to the result, in sentences for the verdict."""

from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.labels import short_labels
from backtester.analysis.returns import ReturnPanel
from backtester.analysis.words import counted, day, listed, share

MATERIAL, MATERIAL_IF_LEADER_CHANGES = 0.01, 0.001
"""The least relative change in a strategy's risk that the verdict reports."""
MATERIAL_WEIGHT = 0.1
"""The least weight in pinned stocks that the verdict reports."""
MOVES_NAMED = 4


def sentences(returns: ReturnPanel) -> list[str]:
    """Nothing, unless flagged moves or pinned stocks weigh on the result."""
    held, is_pinned = returns.record.flagged, returns.record.flagged["kind"] == "pinned"
    return _effect_of_moves(held[~is_pinned], returns) + _weight_in_pinned(held[is_pinned], returns)


def _effect_of_moves(moves: pd.DataFrame, returns: ReturnPanel) -> list[str]:
    if moves.empty:
        return []
    mended = _without(moves, returns)
    before, after = returns.risk.mean(axis=1), mended.risk.mean(axis=1)
    survived = ~metrics.ruined(returns.books.values).any(axis=1)
    changes = np.nan_to_num(np.abs(metrics.ratio(after, before) - 1)) * survived
    losses = np.array([each.loss.mean(axis=1) for each in (returns, mended)])
    old, new = np.where(survived & ~np.isnan(losses), losses.round(9), np.inf).argmin(axis=2)
    changes *= changes > np.where(old != new, MATERIAL_IF_LEADER_CHANGES, MATERIAL)[:, None]
    if not changes.any():
        return []
    setting, strategy = most = np.unravel_index(changes.argmax(), changes.shape)
    if returns.settings:
        moves = moves[moves["setting"] == returns.settings[setting]]
    worst = moves.sort_values("contribution", key=abs, ascending=False)
    names = [
        f"{move.asset} {move.contribution / move.weight:+.0%} on {day(move.date)}"
        for move in worst.drop_duplicates(["asset", "date"]).itertuples()
    ]
    lead = f", and {returns.strategies[new[setting]]} would lead" * (old != new).item(setting)
    risk = "tracking error" if returns.active else "volatility"
    name = returns.strategies[strategy] + _with_setting(returns, int(setting))
    return [
        f"Without {counted(len(names), 'move')} that the audit flags "
        f"({listed(names, MOVES_NAMED)}), the {risk} of {name} would be {after[most]:.2%}, "
        f"not {before[most]:.2%}{lead}.",
        "`backtester check --corrections FILE` proposes mendings for faults in the data.",
    ]


def _without(moves: pd.DataFrame, returns: ReturnPanel) -> ReturnPanel:
    """The study with these moves taken out of its books, and its weights as they were."""
    record, metadata = returns.record, returns.metadata
    parts = moves.groupby([*returns.keys, "date", "strategy"], observed=True)["contribution"].sum()
    books = record.books - parts.unstack().reindex_like(record.books).fillna(0)
    source = {"frequency": metadata.books_frequency, "periods_per_year": metadata.books_per_year}
    changed = replace(
        record,
        metadata=metadata.model_copy(update=source),
        books=books,
        returns=books,
        reference=record.books_reference,
    )
    return ReturnPanel.of(changed, returns.frequency)


def _weight_in_pinned(pins: pd.DataFrame, returns: ReturnPanel) -> list[str]:
    """No stock is named: prices alone cannot tell whether there was an offer."""
    keys = ["strategy", "date", *returns.keys[: bool(returns.settings)]]
    weights = pins["weight"].abs().groupby([pins[key] for key in keys], observed=True).sum()
    weights /= len(returns.draws) or 1
    if not (weights >= MATERIAL_WEIGHT).any():
        return []
    strategy, date, *setting = weights.idxmax()
    where = _with_setting(returns, returns.settings.index(*setting)) if setting else ""
    return [
        f"On {day(date)}, {strategy}{where} held {share(weights.max())} in stocks whose prices had "
        "turned unusually calm. flagged.csv lists them, and universe.skip_pinned keeps them out."
    ]


def _with_setting(returns: ReturnPanel, setting: int) -> str:
    return f" with {short_labels(returns.metadata)[setting]}" if returns.settings else ""
