"""What in the data could poison a minimum-variance portfolio. Nothing here alters them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.data.calendar import as_days, period_ends
from backtester.data.market import Market

WORST_FIRST = ("unit", "split", "frozen", "spike", "duplicate", "gap", "ends")
BLOCK_CELLS = 1 << 20
NEIGHBOURS = 20
SMALLEST_JUMP = np.log(1.3)
SPIKE_SIZE, SPLIT_SIZE = 12, 25
"""In multiples of the asset's median move nearby."""
AFTERMATH_ROWS, SPLIT_OVER_AFTERMATH = 5, 20
"""News is followed by turmoil, and a split is not."""
_WHOLE = (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50)
SPLITS = np.array([(3, 2), *((n, 1) for n in _WHOLE), *((1, n) for n in _WHOLE)])
"""New shares for old ones."""
FROZEN_ROWS = {"daily": 10, "weekly": 4, "monthly": 3}
COMPARED_ROWS = 40


class Finding(NamedTuple):
    asset: int
    row: int
    kind: str
    detail: str
    severity: float
    """It ranks the findings of one kind."""


class Moves(NamedTuple):
    """Log returns from quote to quote, one asset after another."""

    sizes: NDArray[np.float64]
    assets: NDArray[np.intp]
    rows: NDArray[np.intp]


def audit(market: Market) -> pd.DataFrame:
    """A row for each finding, worst first: ticker, date, kind and detail."""
    findings = [*_duplicates(market), *_gaps_and_ends(market)]
    step = max(1, BLOCK_CELLS // len(market.dates))
    for first in range(0, len(market.assets), step):
        moves = _moves(market, first, step)
        findings += [*_jumps(moves), *_frozen(moves, market)]
    findings.sort(
        key=lambda each: (WORST_FIRST.index(each.kind), -each.severity, each.asset, each.row)
    )
    return pd.DataFrame(
        {
            "ticker": pd.Series([market.assets[each.asset] for each in findings], dtype=str),
            "date": market.dates[[each.row for each in findings]],
            "kind": pd.Series([each.kind for each in findings], dtype=str),
            "detail": pd.Series([each.detail for each in findings], dtype=str),
        }
    )


def _moves(market: Market, first: int, count: int) -> Moves:
    block = np.ascontiguousarray(market.values[:, first : first + count].T)
    # A loss of 100% is a delisting, and has no logarithm.
    quoted = block > -1
    assets = np.repeat(np.arange(first, first + len(block)), np.count_nonzero(quoted, axis=1))
    rows = np.broadcast_to(np.arange(block.shape[1]), block.shape)[quoted]
    if market.kind == "returns":
        return Moves(np.log1p(block[quoted]), assets, rows)
    same = assets[1:] == assets[:-1]
    return Moves(np.diff(np.log(block[quoted]))[same], assets[1:][same], rows[1:][same])


def _jumps(moves: Moves) -> Iterator[Finding]:
    """Moves far larger than the asset's usual ones, that reverse at once or are a round ratio."""
    large = np.flatnonzero(np.abs(moves.sizes) > SMALLEST_JUMP)
    near = large[:, None] + np.delete(np.arange(-NEIGHBOURS, NEIGHBOURS + 1), NEIGHBOURS)
    inside = near.clip(0, len(moves.sizes) - 1)
    own = (near == inside) & (moves.assets[inside] == moves.assets[large, None])
    around = np.where(own, moves.sizes[inside], 0)
    # The lower median of the moves that are not zero.
    ordered = np.sort(np.where(around == 0, np.inf, np.abs(around)), axis=1)
    usual = ordered[np.arange(len(large)), (np.count_nonzero(around, axis=1) - 1) // 2]
    usual = np.where(np.isinf(usual), 0.01, usual)
    sizes, before, after = moves.sizes[large], around[:, NEIGHBOURS - 1], around[:, NEIGHBOURS]
    multiples = np.abs(sizes) / usual
    is_unit = np.abs(np.abs(sizes) - np.log(100)) < 0.25
    undone, undoes = (np.abs(sizes + other) < 0.25 * np.abs(sizes) for other in (after, before))
    misses = np.abs(sizes[:, None] + np.log(SPLITS[:, 0] / SPLITS[:, 1]))
    aftermath = np.abs(around[:, NEIGHBOURS : NEIGHBOURS + AFTERMATH_ROWS]).mean(axis=1)
    is_spike = undone & (multiples > SPIKE_SIZE)
    is_split = (
        ~undone
        & ~undoes
        & (multiples > SPLIT_SIZE)
        & (np.abs(sizes) > SPLIT_OVER_AFTERMATH * aftermath)
        & (misses.min(axis=1) < np.maximum(3 * usual, 0.02))
    )
    for k in np.flatnonzero(is_unit | is_spike | is_split):
        size = f"{multiples[k]:.0f} times its usual move"
        if is_unit[k]:
            kind, cause = "unit", "a factor of about 100: likely a flip between pence and pounds"
        elif is_spike[k]:
            kind, cause = "spike", f"{size}, and reverses at the next quote: likely a bad print"
        else:
            new, old = SPLITS[misses[k].argmin()]
            kind, cause = "split", f"{size}: either a missed {new}-for-{old} split or a real move"
        detail = f"moves {np.expm1(sizes[k]):+.1%}, {cause}"
        yield Finding(moves.assets[large[k]], moves.rows[large[k]], kind, detail, multiples[k])


def _frozen(moves: Moves, market: Market) -> Iterator[Finding]:
    """Each asset's longest run of unchanged quotes, if it is long."""
    still = np.flatnonzero(moves.sizes == 0)
    starts = np.flatnonzero(
        (np.diff(still, prepend=-2) > 1) | (np.diff(moves.assets[still], prepend=-1) > 0)
    )
    lengths = np.diff(starts, append=len(still))
    long = lengths >= FROZEN_ROWS[market.frequency]
    firsts = still[starts[long]]
    for asset, row, length, count in _longest(
        moves.assets[firsts], moves.rows[firsts], lengths[long]
    ):
        others = f", the longest of {count} such runs" if count > 1 else ""
        yield Finding(
            asset,
            row,
            "frozen",
            f"is unchanged for {length} rows{others}: it looks riskless",
            length,
        )


def _gaps_and_ends(market: Market) -> Iterator[Finding]:
    quoted = ~np.isnan(market.values)
    count = len(quoted)
    rows, assets = np.divmod(np.flatnonzero(quoted[1:] != quoted[:-1]), len(market.assets))
    order = np.argsort(assets, kind="stable")
    rows, assets = rows[order] + 1, assets[order]
    gaps = np.flatnonzero(~quoted[rows, assets][:-1] & (assets[:-1] == assets[1:]))
    lengths = rows[gaps + 1] - rows[gaps]
    for asset, row, length, gap_count in _longest(assets[gaps], rows[gaps], lengths):
        others = f", the longest of {gap_count} gaps" if gap_count > 1 else ""
        yield Finding(
            asset, row, "gap", f"has no quote for {length} row{'s' * (length > 1)}{others}", length
        )
    days = period_ends(as_days(market.dates), market.frequency)
    steps = np.diff(days).astype(int)
    for row in np.flatnonzero(
        steps > {"daily": 12, "weekly": 7, "monthly": 31}[market.frequency]
    ).tolist():
        detail = f"like every other asset, has no row in the {steps[row]} days before"
        yield Finding(int(quoted[row + 1].argmax()), row + 1, "gap", detail, np.inf)
    for asset in np.flatnonzero(~quoted[-1]).tolist():
        row = count - 1 - int(quoted[::-1, asset].argmax())
        how = (
            "with its delisting return"
            if market.delisted[asset]
            else "early, with no delisting return"
        )
        yield Finding(asset, row, "ends", f"ends {how}", not market.delisted[asset])


def _longest(
    assets: NDArray[np.intp], rows: NDArray[np.intp], lengths: NDArray[np.intp]
) -> Iterator[tuple[int, int, int, int]]:
    """By asset: the row and the length of its longest run, and how many runs it has."""
    order = np.argsort(-lengths, kind="stable")
    each, first, counts = np.unique(assets[order], return_index=True, return_counts=True)
    longest = order[first]
    return zip(each, rows[longest], lengths[longest].tolist(), counts, strict=True)


def _duplicates(market: Market) -> Iterator[Finding]:
    """Assets with the same returns over a stretch of rows, found by a weighted sum of each."""
    weights = np.sqrt(np.arange(2.0, COMPARED_ROWS + 2))
    seen = set()
    for first in range(0, max(len(market.dates) - COMPARED_ROWS + 1, 1), COMPARED_ROWS):
        block = market.values[first : first + COMPARED_ROWS]
        returns = block[1:] / block[:-1] - 1 if market.kind == "prices" else block
        moving = np.flatnonzero(
            (2 * np.count_nonzero(returns, axis=0) > len(returns)) & ~np.isnan(returns).any(axis=0)
        )
        sums = weights[: len(returns)] @ returns[:, moving]
        order = np.argsort(sums, kind="stable")
        for k in np.flatnonzero(np.diff(sums[order]) < 1e-9):
            original, copy = sorted(moving[order[k : k + 2]])
            if copy not in seen and np.allclose(returns[:, original], returns[:, copy], atol=1e-9):
                seen.add(copy)
                yield Finding(
                    copy,
                    first,
                    "duplicate",
                    f"has the same returns as {market.assets[original]}",
                    0,
                )
