"""Where in a table the dated rows are, among titles, totals, notes and further tables."""

import re
from dataclasses import replace
from itertools import pairwise
from string import digits

import numpy as np
import pyarrow as pa

from backtester.io.dates import is_date, is_written_date, read_dates
from backtester.io.numbers import is_number
from backtester.io.settings import Reading
from backtester.io.table import Table, distinct, text_of
from backtester.io.vendors.labels import DATES, ROLES, TICKERS, fold

SEARCHED_ROWS = 100
SEARCHED_COLUMNS = 40


def bodies_of(table: Table, reading: Reading) -> list[Table]:
    """A table of dated rows for each column of dates. The lines above them become its head."""
    found = _first_date(table)
    if found is None:
        return []
    column, start = found
    header_line = int(table.lines[start - 1]) if start else 0
    if table.widths.get(header_line, 0) > len(table.columns):
        raise table.fault(start, _ragged(len(table.columns), table.widths[header_line]))
    table = table.starting_at(start)
    edges = _block_edges(table, column)
    if len(edges) == 1:
        return [_dated_rows(table, column, reading)]
    if any(map(is_number, table.row(0)[:column])):
        raise table.fault(0, "it has several columns of dates. Put each to the left of its quotes.")
    blocks = (_block(table, left, right) for left, right in pairwise([*edges, len(table.columns)]))
    return [_dated_rows(block, 0, reading) for block in blocks]


def _first_date(table: Table) -> tuple[int, int] | None:
    """The column of dates, and the row at which they begin."""
    count, given = len(table.columns), len(table.head)
    if not (count and len(table.lines)):
        return None
    if table.is_frame and not table.head[-1][0] and is_written_date(table.cell(0, 0)):
        return 0, 0
    # The usual layout needs no search, which counts in a folder of small files.
    top = [row[0] for row in table.head] + table.texts(0, 2)
    if given < 2 <= len(top) and fold(top[0]) == "date" and is_date(top[1]):
        return 0, 1 - given
    columns = sorted({*range(min(count, SEARCHED_COLUMNS)), *range(count)[-1:]})
    tops = {j: [row[j] for row in table.head] + table.texts(j, SEARCHED_ROWS) for j in columns}
    named = sorted(
        (DATES[fold(cell)], j, i)
        for j, cells in tops.items()
        for i, cell in enumerate(cells)
        if not cell[:1].isdigit() and fold(cell) in DATES
    )
    for _, j, i in named:
        below = list(enumerate(tops[j]))[max(i + 1, given) :]
        if any(is_date(cell) for _, cell in below):
            return j, next(k for k, cell in below if cell[:1].isdigit() or is_date(cell)) - given
    for j, cells in tops.items():
        for i in range(given, len(cells)):
            # A bare number is a date only as 20240131 or 202401, or in an unnamed first column.
            unnamed = j == 0 and not (i and cells[i - 1])
            if is_written_date(cells[i]) or (
                (unnamed or len(cells[i]) in (6, 8)) and is_date(cells[i])
            ):
                following = [cell for cell in cells[i : i + 3] if cell]
                beside = any(others[i] for k, others in tops.items() if k != j)
                if (given or beside) and all(map(is_date, following[:2])):
                    return j, 0 if given else i
    return None


def _block_edges(table: Table, first: int) -> list[int]:
    """The columns at which a block with its own dates begins."""
    labels = [[fold(cell) for cell in row] for row in table.head]
    if any(label in TICKERS for row in labels[-1:] for label in row[1:] + row[:first]):
        return [first]
    name = next((row[first] for row in labels if row[first] in DATES), None)
    edges = [first]
    for j, cells in enumerate(table.columns[:-1]):
        repeated = any(row[j].rstrip(digits) == name for row in labels)
        dated = cells.type == pa.string() and len(cells) > 0 and is_written_date(table.cell(0, j))
        if j > edges[-1] + 1 and (repeated or dated):
            edges.append(j)
    return edges


def _block(table: Table, left: int, right: int) -> Table:
    head = [row[left:right] for row in table.head]
    titles = (cell for row in reversed(head) for cell in row[:2] if cell)
    known = {*ROLES, *DATES}
    asset = next((cell for cell in titles if fold(cell) not in known), table.asset)
    return replace(table, columns=table.columns[left:right], head=head, asset=asset)


def _dated_rows(table: Table, column: int, reading: Reading) -> Table:
    days = read_dates(table, column, reading)
    dated = ~np.isnat(days)
    blank = np.ones(len(days), bool)
    if not dated.all():
        for cells in table.take(np.flatnonzero(~dated)).columns:
            found, codes = distinct(cells)
            blank[~dated] &= np.array([not text_of(cell) for cell in found])[codes]
    last, notices = np.flatnonzero(dated).max(initial=-1), [*table.notices]
    for row in np.flatnonzero(~dated & ~blank):
        cells = table.row(row)
        text, others = cells[column], [cell for j, cell in enumerate(cells) if cell and j != column]
        has_numbers = any(map(is_number, others)) and cells not in table.head
        is_header = 2 * len(others) >= len(cells) - 1 > 0 and not has_numbers
        is_header &= table.lines[row] not in table.widths
        goes_on = row < last or (row + 1 < len(days) and any(map(is_number, table.row(row + 1))))
        has_title = not (dated[row - 1] or blank[row - 1] or table.row(row - 1) in table.head)
        if is_header and goes_on and has_title:
            notices.append("it holds several tables. Only the first was read.")
            dated[row:] = False
            break
        is_data = has_numbers or (is_header and goes_on and cells not in table.head)
        if re.match(r"[\d/.-]+( |T|$)", text) or (is_data and (row < last or not text)):
            raise table.fault(
                row, f"{text!r:.40} is not a date. Write it as 2024-01-31, or delete the row."
            )
        if has_numbers:
            notices.append(f"the row {text!r:.40} has no date and was left out.")
    for row in np.flatnonzero(dated & np.isin(table.lines, list(table.widths))):
        raise table.fault(row, _ragged(table.widths[table.lines[row]], len(table.columns)))
    table = table.take(np.flatnonzero(dated))
    return replace(table, date_column=column, days=days[dated], notices=notices)


def _ragged(cells: int, expected: int) -> str:
    return (
        f"it has {cells} cells where {expected} are expected. The file may be cut short, or a "
        "cell may hold an unquoted separator. Mend the line, or export the file again."
    )
