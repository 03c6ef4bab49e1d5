"""A table's numbers become adjusted prices, or simple returns in decimals."""

import re
from pathlib import PurePath

import numpy as np
import pandas as pd

from backtester.errors import InputError
from backtester.io.fields import Fields
from backtester.io.frames import Quotes
from backtester.io.header import Column
from backtester.io.numbers import Values, says_percent, typical_size
from backtester.io.table import names_in
from backtester.io.vendors import labels, wrds
from backtester.io.vendors.websites import FRENCH_CODES
from backtester.settings import some

POWERS = {"split_divisor": -1, "price_factor": 1, "dividend_factor": 1}
"""By the role of a factor: the power to which it is raised before it multiplies a price."""
_SAYS_LOG = re.compile(
    r"(?i)(?<![a-z])(log|ln)(arithmic)?[\W_]*ret|ret(urns?)?[\W_]+(log|ln)(?![a-z])"
    r"|continuously.compounded"
)


def make_prices(quotes: Quotes, values: Values, fields: Fields) -> None:
    """Adjust the values in place, and tell ``quotes`` if they may lack dividends."""
    name = fields.table.name
    if fields.reading.unit == "log":
        raise InputError(f"{name} holds prices, and unit: log is for returns. Remove it.")
    if _all_say_log(fields):
        raise InputError(f"{name} is named as logarithms. Give the prices themselves.")
    quotes.kind, quotes.in_decimals = quotes.kind or "prices", False
    for prices, column in zip(values.T, fields.chosen, strict=True):
        if column.label not in quotes.fields or column.role in labels.ADJUSTED:
            continue
        factors = _adjust(prices, column, fields)
        quotes.fields |= {each.label for each in factors}
        if all(each.role == "split_divisor" for each in factors):
            quotes.limits.append(
                f"{column.label} usually leaves out dividends, which understates returns."
                if column.role in labels.LACKS_DIVIDENDS
                else f"The data do not say whether {column.label} is adjusted for splits and "
                "dividends."
            )


def _adjust(prices: Values, column: Column, fields: Fields) -> list[Column]:
    """Apply the factors beside a price, in place, and give their columns."""
    factors = [each for role in POWERS if (each := fields.beside(column.asset, role))]
    is_raw = column.role == "unadjusted_price"
    if not (is_raw and factors and factors[0].role != "dividend_factor"):
        split = fields.beside(column.asset, "split", "split_divisor", "price_factor")
        if is_raw or (split and (((ratios := fields.read(split)) > 0) & (ratios != 1)).any()):
            raise InputError(
                f"{fields.table.name}: '{column.label}' is not adjusted for splits, so a split "
                "would count as a loss. Export adjusted prices or the vendor's own factors with "
                "it, or name total returns under data.returns."
            )
        return []
    np.abs(prices, out=prices, where=column.unit == "signed")
    assets = np.zeros(len(prices)) if fields.tickers is None else fields.tickers.codes
    order = np.lexsort((fields.table.days, assets))
    for each in factors:
        factor, by = pd.Series(fields.read(each)[order]), assets[order]
        factor = factor.where(factor > 0) ** POWERS[each.role]
        if each.role == "dividend_factor":  # A blank one has not changed.
            factor = factor.groupby(by).ffill().groupby(by).bfill().fillna(1)
        elif _adds_jumps(prices[order], factor.to_numpy(), by):
            raise InputError(
                f"{fields.table.name}: applying '{each.label}' to '{column.label}' would add "
                "jumps, not remove them. Delete it if the prices are adjusted, or else invert it."
            )
        prices[order] *= factor.to_numpy()
    return factors


def _adds_jumps(prices: Values, factors: Values, assets: np.ndarray) -> bool:
    """Whether most splits are more of a jump with the factors than without."""
    with np.errstate(all="ignore"):
        moves, steps = np.diff(np.log([prices, factors]))
        splits = (np.abs(steps) > 0.3) & (np.diff(assets) == 0) & np.isfinite(moves)
        return 2 * np.count_nonzero(splits & (np.abs(moves + steps) > np.abs(moves))) > splits.sum()


def make_returns(quotes: Quotes, values: Values, fields: Fields) -> None:
    """Blank vendors' codes and make decimals, in place, as far as the unit is known."""
    values[_is_code(values, FRENCH_CODES)] = np.nan
    unit = fields.reading.unit or fields.chosen[0].unit or _written_unit(values, fields)
    coded = _is_code(values, wrds.CRSP_CODES)
    if unit != "percent" and coded.any() and typical_size(values[~coded]) < 0.2:
        values[coded] = np.nan
    if unit in ("percent", "log"):
        for column, each in zip(values.T, fields.chosen, strict=True):
            has_sign = unit == "percent" and fields.numbers.percent_signs.get(each.number, False)
            column[:] = np.where(has_sign, column, as_decimals(column, unit))
    quotes.in_decimals &= unit is not None
    if fields.content == "returns" or (unit and not fields.reading.unit):
        quotes.kind = quotes.kind or "returns"
    if quotes.kind == "returns" and fields.tickers is not None:
        _add_delistings(quotes, values[:, 0], fields.tickers, fields)


def as_decimals(values: Values, unit: str | None) -> Values:
    with np.errstate(over="ignore"):
        return values / 100 if unit == "percent" else np.expm1(values) if unit == "log" else values


def _written_unit(values: Values, fields: Fields) -> str | None:
    """The unit that the file's own words give, where its numbers agree."""
    table, reading, first = fields.table, fields.reading, fields.chosen[0]
    excluded = getattr(reading, "exclude_tickers", ())
    names = [f"{each.asset} {each.label}" for each in fields.chosen if each.asset not in excluded]
    words = "\n".join([PurePath(table.name).name, *(row[0] for row in table.head[:-1]), *names])
    if said := _SAYS_LOG.search(words) or _all_say_log(fields):
        raise InputError(
            f"{table.name} may hold log returns, as '{said[0]}' suggests. "
            + reading.remedy("unit", "log, or to decimal or percent if they are simple")
        )
    # Kenneth French's library writes prose, and then no name above compact dates.
    head, dates = table.head, table.date_column
    is_french = len(head) > 1 and any(head[-1]) and not head[-1][dates] and not table.is_frame
    if is_french and table.cell(0, dates).isdigit():
        is_rounded = np.allclose(values, values.round(2), atol=1e-9, equal_nan=True)
        if is_rounded or typical_size(values) > 0.2:
            return "percent"
    if (
        not (says_percent(first.label) and first.role in labels.RETURNS)
        or fields.numbers.percent_signs
    ):
        return None
    if typical_size(values) < 0.15:
        raise InputError(
            f"{table.name}: '{first.label}' says percent, but its numbers are as small as "
            "decimals. " + reading.remedy("unit", "percent or decimal")
        )
    return "percent"


def _all_say_log(fields: Fields) -> re.Match[str] | None:
    """The word log, if it is in every column's name. In capitals it is a ticker."""
    found = [re.search(r"(?<![A-Za-z])[Ll]og(?![a-z])", each.asset) for each in fields.chosen]
    return found[0] if all(found) and len(found) > 1 else None


def _is_code(values: Values, codes: tuple[float, ...]) -> np.ndarray:
    low = values <= max(codes)
    return np.isin(values, codes) if low.any() else low


def _add_delistings(
    quotes: Quotes, returns: Values, tickers: pd.Categorical, fields: Fields
) -> None:
    """Compound CRSP's delisting returns into the last returns, in place."""
    if flag := fields.beside("", "delisting_flag"):
        flags = names_in(fields.table.columns[flag.number])
        left = ~flags.isin(["N", ""])
        known = flags.isin(wrds.WITH_DELISTING_RETURN) & ~np.isnan(returns)
    elif column := fields.beside("", "delisting_return"):
        final = fields.read(column, wrds.CRSP_LETTERS)
        left = np.isin(final, wrds.CRSP_CODES)
        known = ~left & ~np.isnan(final)
        if code := fields.beside("", "delisting_code"):
            left = fields.read(code) >= wrds.FIRST_DELISTING_CODE
        final = as_decimals(final[known], fields.reading.unit)
        returns[known] = (1 + np.nan_to_num(returns[known])) * (1 + final) - 1
    else:
        return
    days = pd.DatetimeIndex(fields.table.days[known])
    quotes.delistings.update(zip(tickers[known], days, strict=True))
    if lacking := some(tickers[left & ~known].unique()):
        quotes.notices.append(
            f"No delisting return is given for {lacking}, so data.delisting_return stands in."
        )
