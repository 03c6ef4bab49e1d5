"""The rows of an account's positions that add up others."""

from itertools import takewhile
from math import fsum, isnan

from backtester.io.holdings.positions import Positions, Row
from backtester.io.vendors.brokers import TOTAL, WHOLE


def without_totals(file: Positions, rows: list[Row]) -> list[Row]:
    """The other rows, which must add up to each total. A row without a name may be one."""
    rows = _without_group_totals(file, rows)
    totals = dict.fromkeys(row for row in rows if _may_be_total(row, rows))
    closing = [row.ticker for row in totals if WHOLE.search(row.ticker)]
    if len(set(closing)) < len(closing):
        _number_accounts(rows)
    counted = [row for row in rows if row not in totals or row.is_asset]
    for total in totals:
        others = [row for row in counted if row is not total]
        parts = [others, [row for row in others if row.text["account"] == total.text["account"]]]
        if not (WHOLE.search(total.ticker) or total.is_asset):
            above, below = rows[: rows.index(total)], rows[rows.index(total) + 1 :]
            parts += [[row for row in others if row.is_cash == kind] for kind in (True, False)]
            parts += [[*takewhile(lambda r: r not in totals, run)] for run in (above[::-1], below)]
            parts.append([row for row in others if row.number < total.number])
        fewest = 2 if total.is_asset else 1  # A stock called Total may equal one other by chance.
        if any(_adds_up(part, total) for part in parts if len(part) >= fewest):
            counted = others
        elif not total.ticker:
            raise file.table.fault(
                total.number, "it names no asset. Fill in its ticker, or delete it."
            )
        elif not total.is_asset and isnan(total.weight) and any(map(_lacks_value, others)):
            cause = "a total needs every row's value. Delete it, and give it as --value."
            raise file.table.fault(total.number, cause)
        elif not total.is_asset:
            raise file.table.fault(
                total.number,
                f"the rows do not add up to this total, but to {_sum(others, total):,.2f}. Export "
                "them all with the cash, in one currency or with their exchange rates.",
            )
    return counted


def _without_group_totals(file: Positions, rows: list[Row]) -> list[Row]:
    """A pivot table heads each sector's stocks with their sum, under the sector's name."""
    unknown = [
        r for r in rows if not (r.is_asset or r.is_cash or r.price > 0 or _may_be_total(r, rows))
    ]
    sums = {}
    for row in unknown:
        run = [*takewhile(lambda each: each.is_asset, rows[rows.index(row) + 1 :])]
        if run and _adds_up(run, row):
            sums[row] = len(run)
    covers_every_asset = sum(sums.values()) == sum(row.is_asset for row in rows)
    if covers_every_asset and len(sums) > 1 and max(sums.values()) > 1:
        return [row for row in rows if row not in sums]
    for row in sums:
        if isnan(row.weight):
            file.doubts.append(f"'{row.ticker}' may add up the rows below it (if so, delete it)")
    return rows


def _may_be_total(row: Row, rows: list[Row]) -> bool:
    """A stock may be called Total, and so may the only row of cash."""
    if not TOTAL.search(row.ticker):
        return not row.ticker
    is_only_cash = row.is_cash and sum(each.is_cash for each in rows) == 1
    is_priced = row.price > 0 and (row.is_asset or row.ticker.lower() not in ("total", "totals"))
    return not (is_only_cash or is_priced)


def _lacks_value(row: Row) -> bool:
    return isnan(row.value) and isnan(row.shares * row.price) and not row.is_cash


def _number_accounts(rows: list[Row]) -> None:
    number = 1
    for row in rows:
        row.text["account"] = f"no. {number}"
        number += bool(WHOLE.search(row.ticker))


def _sizes(rows: list[Row], total: Row) -> list[float]:
    """In the first of value, weight and shares that the total gives."""
    if isnan(total.value):
        sizes = [row.shares if isnan(total.weight) else row.weight for row in rows]
    else:
        values = (row.shares * row.price if isnan(row.value) else row.value for row in rows)
        sizes = [v * (row.rate if row.rate > 0 else 1) for v, row in zip(values, rows, strict=True)]
    return [size for size in sizes if not isnan(size)]


def _sum(rows: list[Row], total: Row) -> float:
    return fsum(_sizes(rows, total))


def _adds_up(rows: list[Row], total: Row) -> bool:
    """To within what rounding can explain."""
    sizes = _sizes(rows, total)
    rounding = (0.01 if isnan(total.value) else 1e-4) * fsum(map(abs, sizes))
    rounding += 0.5 * sum(size.is_integer() and abs(size) > 100 for size in sizes)
    return abs(fsum(sizes) - _sum([total], total)) <= rounding
