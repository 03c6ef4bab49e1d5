"""The numbers in a file become adjusted prices, or simple returns in decimals."""

import re
from pathlib import PurePath

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.errors import InputError
from backtester.io.body import Body
from backtester.io.header import Column, Header
from backtester.io.numbers import Numbers, says_percent
from backtester.io.vendors import labels as vendors
from backtester.io.vendors.labels import fold

Values = NDArray[np.float64]

_SAYS_LOG = re.compile(
    r"(?i)(?<![a-z])(log|ln)(arithmic)?[\W_]*ret|ret(urns?)?[\W_]+(log|ln)(?![a-z])"
    r"|continuously.compounded"
)


def typical_size(values: Values) -> float:
    """The median size of the non-zero values, from a sample if there are many."""
    sizes = np.abs(values[:: len(values) // 500 + 1])
    sizes = sizes[sizes > 0]
    return float(np.median(sizes)) if len(sizes) else 0.0


def as_decimals(values: Values, unit: str | None) -> Values:
    with np.errstate(over="ignore"):
        return values / 100 if unit == "percent" else np.expm1(values) if unit == "log" else values


def as_written(values: Values, unit: str | None) -> Values:
    return values * 100 if unit == "percent" else np.log1p(values) if unit == "log" else values


def settle_unit(values: Values, chosen: list[Column], body: Body, numbers: Numbers) -> str | None:
    """Blank vendors' codes, and make decimals in place. Gives the unit, if that is known."""
    values[_coded(values, vendors.FRENCH_CODES)] = np.nan
    unit = numbers.reading.unit or _declared_unit(values, chosen, body, numbers)
    coded = _coded(values, vendors.CRSP_CODES)
    if unit != "percent" and coded.any() and typical_size(values[~coded]) < 0.2:
        values[coded] = np.nan
    if unit in ("percent", "log"):
        for place, each in enumerate(chosen):
            signed = unit == "percent" and numbers.signed.get(each.number, False)
            values[:, place] = np.where(
                signed, values[:, place], as_decimals(values[:, place], unit)
            )
    return unit


def _declared_unit(
    values: Values, chosen: list[Column], body: Body, numbers: Numbers
) -> str | None:
    """The unit that the file's own words give, where its numbers agree."""
    table, head = body.table, body.table.head
    excluded = getattr(numbers.reading, "exclude_tickers", ())
    labels = [f"{each.asset} {each.field}" for each in chosen if each.asset not in excluded]
    titles = [row[0] for row in head[:-1]]
    words = "\n".join([PurePath(table.name).name, *titles, *labels])
    if said := _SAYS_LOG.search(words) or all_say_log(chosen):
        raise InputError(
            f"{table.name} may hold log returns, as '{said[0]}' suggests. "
            + numbers.reading.remedy("unit", "log, or to decimal or percent if they are simple")
        )
    if is_french(body) and (
        typical_size(values) > 0.2
        or np.allclose(values, values.round(2), atol=1e-9, equal_nan=True)
    ):
        return "percent"
    field = chosen[0].field
    if not (says_percent(field) and fold(field) in vendors.RETURNS) or numbers.signed:
        return None
    if typical_size(values) < 0.15:
        raise InputError(
            f"{table.name}: '{field}' says percent, but its numbers are as small as decimals. "
            + numbers.reading.remedy("unit", "percent or decimal")
        )
    return "percent"


def all_say_log(chosen: list[Column]) -> re.Match[str] | None:
    """The word, if it is in every column's name. Alone and in capitals it is a ticker."""
    pattern = r"(?<![A-Za-z])[Ll]og(?![a-z])"
    if all(re.search(pattern, each.asset) for each in chosen) and len(chosen) > 1:
        return re.search(pattern, chosen[0].asset)
    return None


def is_french(body: Body) -> bool:
    """Kenneth French's library writes prose, and then no name above compact dates."""
    head, dates = body.table.head, body.date_column
    unnamed = len(head) > 1 and any(head[-1]) and not head[-1][dates]
    return unnamed and body.table.row(0)[dates].isdigit()


def _coded(values: Values, codes: tuple[float, ...]) -> NDArray[np.bool_]:
    low = values <= max(codes)
    return np.isin(values, codes) if low.any() else low


def adjust(
    prices: Values,
    column: Column,
    header: Header,
    body: Body,
    numbers: Numbers,
    tickers: pd.Categorical | None,
) -> list[str]:
    """Apply the factors beside a price, in place, and name them."""
    field = fold(column.field)
    if field in vendors.ADJUSTED_PRICES:
        return []
    beside = {fold(each.field): each for each in header.columns if each.asset == column.asset}
    powers = vendors.PRICE_FACTORS.get(field, {})
    if not powers or next(iter(powers)) not in beside:
        splits = (numbers.column(beside[x].number, x) for x in vendors.SPLITS & beside.keys())
        is_raw = field in vendors.UNADJUSTED_PRICES
        if is_raw or any(((each > 0) & (each != 1)).any() for each in splits):
            factors = f" or {' and '.join(powers)}" if is_raw and powers else ""
            raise InputError(
                f"{body.table.name}: '{column.field}' is not adjusted for splits, so a split would "
                f"count as a loss. Export adjusted prices{factors} with it, or name total returns "
                "under data.returns."
            )
        return []
    np.abs(prices, out=prices, where=field.endswith("prc"))  # CRSP's sign marks a mid quote.
    used = {beside[name]: power for name, power in powers.items() if name in beside}
    assets = np.zeros(len(prices)) if tickers is None else tickers.codes
    order = np.lexsort((body.days, assets))
    for place, (each, power) in enumerate(used.items()):
        factor = pd.Series(numbers.column(each.number, each.field)[order])
        factor, by = factor.where(factor > 0) ** power, assets[order]
        if place:  # A blank factor for dividends has not changed.
            factor = factor.groupby(by).ffill().groupby(by).bfill().fillna(1)
        elif _adds_jumps(prices[order], factor.to_numpy(), by):
            raise InputError(
                f"{body.table.name}: applying '{each.field}' to '{column.field}' would add jumps, "
                "not remove them. Delete it if the prices are adjusted, or else invert it."
            )
        prices[order] *= factor.to_numpy()
    return [each.field for each in used]


def _adds_jumps(prices: Values, factors: Values, assets: NDArray) -> bool:
    """Whether most splits are more of a jump with the factors than without."""
    with np.errstate(all="ignore"):
        moves, steps = np.diff(np.log([prices, factors]))
        splits = (np.abs(steps) > 0.3) & (np.diff(assets) == 0) & np.isfinite(moves)
        return 2 * np.count_nonzero(splits & (np.abs(moves + steps) > np.abs(moves))) > splits.sum()
