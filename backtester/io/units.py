"""A table's returns become simple returns in decimals, with their delistings."""

import re
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from backtester.errors import InputError
from backtester.io.fields import Fields
from backtester.io.numbers import says_percent
from backtester.io.table import names_in
from backtester.io.vendors import wrds
from backtester.io.vendors.labels import RETURNS
from backtester.io.vendors.websites import FRENCH_CODES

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


def settle_unit(values: Values, fields: Fields) -> str | None:
    """Blank vendors' codes, and make decimals in place. Gives the unit, if that is known."""
    values[_coded(values, FRENCH_CODES)] = np.nan
    unit = fields.reading.unit or fields.chosen[0].unit or _written_unit(values, fields)
    coded = _coded(values, wrds.CRSP_CODES)
    if unit != "percent" and coded.any() and typical_size(values[~coded]) < 0.2:
        values[coded] = np.nan
    if unit in ("percent", "log"):
        for column, each in zip(values.T, fields.chosen, strict=True):
            signed = unit == "percent" and fields.numbers.signed.get(each.number, False)
            column[:] = np.where(signed, column, as_decimals(column, unit))
    return unit


def _written_unit(values: Values, fields: Fields) -> str | None:
    """The unit that the file's own words give, where its numbers agree."""
    table, reading, first = fields.table, fields.reading, fields.chosen[0]
    excluded = getattr(reading, "exclude_tickers", ())
    labels = [f"{each.asset} {each.label}" for each in fields.chosen if each.asset not in excluded]
    words = "\n".join([PurePath(table.name).name, *(row[0] for row in table.head[:-1]), *labels])
    if said := _SAYS_LOG.search(words) or all_say_log(fields):
        raise InputError(
            f"{table.name} may hold log returns, as '{said[0]}' suggests. "
            + reading.remedy("unit", "log, or to decimal or percent if they are simple")
        )
    # Kenneth French's library writes prose, and then no name above compact dates.
    head, dates = table.head, fields.body.date_column
    is_french = len(head) > 1 and any(head[-1]) and not head[-1][dates] and not table.is_frame
    if is_french and table.cell(0, dates).isdigit():
        is_rounded = np.allclose(values, values.round(2), atol=1e-9, equal_nan=True)
        if is_rounded or typical_size(values) > 0.2:
            return "percent"
    if not (says_percent(first.label) and first.role in RETURNS) or fields.numbers.signed:
        return None
    if typical_size(values) < 0.15:
        raise InputError(
            f"{table.name}: '{first.label}' says percent, but its numbers are as small as "
            "decimals. " + reading.remedy("unit", "percent or decimal")
        )
    return "percent"


def all_say_log(fields: Fields) -> re.Match[str] | None:
    """The word, if it is in every column's name. Alone and in capitals it is a ticker."""
    found = [re.search(r"(?<![A-Za-z])[Ll]og(?![a-z])", each.asset) for each in fields.chosen]
    return found[0] if all(found) and len(found) > 1 else None


def _coded(values: Values, codes: tuple[float, ...]) -> NDArray[np.bool_]:
    low = values <= max(codes)
    return np.isin(values, codes) if low.any() else low


def add_delistings(returns: Values, fields: Fields) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Compound CRSP's delisting returns into the last returns, in place.

    Gives the rows that have a delisting return, and the rows on which an asset left without one.
    """
    known = left = np.zeros(len(returns), bool)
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
    return known, left & ~known
