"""A file of an account's positions, as rows whose cells each have one meaning."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from math import isinf, isnan, nan
from typing import NamedTuple

import pandas as pd
from dateutil.parser import parse

from backtester.errors import InputError
from backtester.io.numbers import Numbers, is_number, says_percent
from backtester.io.settings import Reading, TableLike
from backtester.io.table import Table, is_missing
from backtester.io.unpack import name_of, tables_at
from backtester.io.vendors import layouts_of
from backtester.io.vendors.brokers import CASH, COLUMNS, CURRENCY, PENCE, REMARKS
from backtester.io.vendors.labels import fold
from backtester.io.vendors.layout import Layout

AMOUNTS = ("shares", "value", "weight", "amount", "cash")
NUMBERS = (*AMOUNTS, "price", "multiplier", "rate")
ROLES = {label: role for role, labels in COLUMNS.items() for label in labels.split()}
SUMMARY = ("SUMMARY", "BASE_SUMMARY", "BASECURRENCY")
DATED_LINE = re.compile(r"(?i)\bas (of|at)\b|\bdownloaded\b|^Statement Data Period ")
DATE = re.compile(
    r"\b(?:\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|[A-Za-z]{3,9}[- ]\d\d?,?[- ]\d{4}"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|20\d{6}|^[45]\d{4}$)\b"
)
Lines = dict[int, list[str]]
"""The cells of a table, by row."""


@dataclass(eq=False)
class Row:
    number: int
    text: defaultdict[str, str]
    """Its cells by role, and under ``words`` all that are not numbers."""
    shares: float = nan
    value: float = nan
    weight: float = nan
    amount: float = nan
    """Shares or money."""
    cash: float = nan
    """Money, in a column that counts only on a row of cash."""
    price: float = nan
    multiplier: float = nan
    rate: float = nan
    """What one unit of its currency is worth in the account's."""
    ticker: str = ""
    currency: str = ""
    is_asset: bool = False
    """Whether the data have it."""
    is_cash: bool = False


class Positions(NamedTuple):
    table: Table
    rows: list[Row]
    labels: dict[str, str]
    """By role: what the file calls its column."""
    dates: list[pd.Timestamp]
    """The ways to read the date on which it was drawn up."""
    doubts: list[str]
    cash_elsewhere: list[str]
    """The lines outside its tables, and the other sheets, that speak of cash and a number."""


class Header(NamedTuple):
    columns: dict[str, int]
    """By role."""
    layout: Layout | None = None
    doubts: tuple[str, ...] = ()


def positions_in(source: TableLike, reading: Reading) -> Positions:
    read = {table: _positions(table, reading) for table in tables_at(source, reading)}
    found = [each for each in read.values() if each.labels]
    if not found:
        raise InputError(
            f"{name_of(source)}: found no header of holdings. Name one column ticker, and another "
            "weight, value or shares."
        )
    if len(found) > 1:
        found[0].doubts.append(f"{found[1].table.name} has positions too, which are left out")
    found[0].cash_elsewhere[:] = [place for each in read.values() for place in each.cash_elsewhere]
    for notice in found[0].table.notices:
        logging.getLogger("backtester").warning(notice)
    return found[0]


def _positions(table: Table, reading: Reading) -> Positions:
    lines = dict(enumerate([*table.head[-1:], *table.rows()], -1 if table.head else 0))
    found = Positions(table, [], {}, [], [], [])
    is_declared = False
    for start, stop, header in _sections(lines):
        is_declared |= header.layout is not None
        below = {row: lines[row] for row in range(start + 1, stop)}
        found.rows.extend(_rows(table, _trimmed(lines[start]), below, header, reading))
        found.doubts.extend(header.doubts)
        for role, column in header.columns.items():
            found.labels.setdefault(role, lines[start][column])
    days = {row.text["date"] for row in found.rows if row.text["ticker"]} - {""}
    small_print = filter(DATED_LINE.search, map(" ".join, lines.values()))
    for text in [*(days if len(days) == 1 else ()), *small_print]:
        if not found.dates and (written := DATE.findall(text)):
            found.dates.extend(_possible_dates(written[-1]))
    if len(days) == 1 and not found.dates:
        found.doubts.append(f"its date, '{min(days)}', cannot be read")
    for number in sorted(lines.keys() - {row.number for row in found.rows}):
        text = " ".join([table.sheet or "", *lines[number]])
        if re.search(r"(?i)\bcash\b.*\d", text) and not is_declared:
            found.cash_elsewhere.append(f"'{text.strip():.40}'")
    return found


def _sections(lines: Lines) -> Iterator[tuple[int, int, Header]]:
    """Each run of lines under a header of positions. A header of anything else ends the run."""
    worded = {row: cells for row, cells in lines.items() if not any(map(is_number, cells))}
    headers = {row: header for row, cells in worded.items() if (header := _declared(cells))}
    others = {row for row, cells in worded.items() if {"symbol", "ticker"} & {*map(fold, cells)}}
    if headers:
        others |= {row for row, cells in worded.items() if _is_any_header(_trimmed(cells))}
    elif first := next((cells for cells in lines.values() if _by_names(cells)), None):
        headers = {r: h for r, cells in lines.items() if cells == first and (h := _by_names(cells))}
    for start, stop in pairwise([*sorted({*headers, *others}), len(lines) + min(lines, default=0)]):
        if start in headers:
            yield start, stop, headers[start]
        elif (other := _by_names(lines[start])) and not (other.doubts or "date" in other.columns):
            yield start, start, Header({}, doubts=("a second table of positions is left out",))


def _is_any_header(cells: list[str]) -> bool:
    return cells[1:2] == ["Header"] or (len(cells) > 2 and not any(map(is_missing, cells)))


def _declared(labels: list[str]) -> Header | None:
    for layout, roles in layouts_of(labels, "account"):
        return Header({"first_cell": 0} | {role: column for column, role in roles.items()}, layout)
    return None


def _by_names(labels: list[str]) -> Header | None:
    """The header of no known broker, if it names the assets and how much of each is held."""
    names = [_name(label) if label else "" for label in labels]
    doubts = [
        f"its column '{label}' has no known meaning"
        for label, name in zip(labels, names, strict=True)
        if label and name not in ROLES and not re.fullmatch(REMARKS, name)
    ]
    known, columns = [j for j, name in enumerate(names) if name in ROLES], dict[str, int]()
    for j in sorted(known, key=lambda j: ("local" in labels[j].lower(), [*ROLES].index(names[j]))):
        if (first := columns.setdefault(role := ROLES[names[j]], j)) != j and role in NUMBERS:
            doubts.append(f"both '{labels[first]}' and '{labels[j]}' may give the {role}")
    # pandas leaves the header of an unnamed index blank.
    if "ticker" not in columns and ("name" in columns or labels[:1] == [""]):
        columns["ticker"] = columns.pop("name", 0)
    is_header = "ticker" in columns and not columns.keys().isdisjoint(AMOUNTS)
    return Header(columns, None, tuple(doubts)) if is_header else None


def _name(label: str) -> str:
    """A label without its currency. Other words in brackets may change its meaning, and stay."""
    bare = re.sub(r"(?i)\b(in|local)\b|\bccy\)", " ", PENCE.sub(" ", CURRENCY.sub(" ", label)))
    name, *brackets = map(fold, re.split(r"[(\[]", bare))
    role = ROLES.get(name)
    if says_percent(label) and role in ("value", "price", "shares"):
        return "weight" if role == "value" else f"{name}percent"
    return name + "".join(each for each in brackets if not role or ROLES.get(each) != role)


def _rows(
    table: Table, labels: list[str], lines: Lines, header: Header, reading: Reading
) -> list[Row]:
    rows = []
    for number, cells in lines.items():
        text = defaultdict(str, {r: cells[j] for r, j in header.columns.items() if j < len(cells)})
        skips = header.layout.skip.items() if header.layout else ()
        if any(re.fullmatch(pattern, text[role], re.I) for role, pattern in skips):
            continue
        if any(cells[len(labels) :]) and any(map(is_number, cells)):
            raise table.fault(
                number, "it has more cells than the header. Quote numbers like 1,000."
            )
        text["words"] = " ".join(cell for cell in cells if cell and not is_number(cell))
        if "cash" in header.columns and "ticker" not in header.columns:
            text["ticker"] = "Cash"
        rows.append(Row(number, text))
    # A broker may list a summary, and then the same again by lot or by currency.
    rows = [r for r in rows if (r.text["detail"] or r.text["currency"]).upper() in SUMMARY] or rows
    kept = [row.number for row in rows]
    section = table.with_rows([labels], [lines[each] for each in kept], table.lines[kept])
    numbers = Numbers(section, reading, lenient=True)
    columns = {role: column for role, column in header.columns.items() if role in NUMBERS}
    values = {role: numbers.column(column, role).tolist() for role, column in columns.items()}
    for place, row in enumerate(rows):
        vars(row).update({role: each[place] for role, each in values.items()})
        has_none = all(isnan(each[place]) for each in values.values())
        is_position = re.fullmatch(r"\S+", row.text["ticker"]) or CASH.search(
            row.text["ticker"][:40]
        )
        is_footnote = has_none and not is_position
        for role, column in columns.items():
            is_unread = place in numbers.unread.get(column, ()) and not is_footnote
            if is_unread or isinf(values[role][place]):
                raise numbers.fault(place, column, labels[column])
    return rows


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((j + 1 for j, cell in enumerate(cells) if cell), default=0)]


def _possible_dates(date: str) -> Iterator[pd.Timestamp]:
    if len(date) == 5:  # A spreadsheet's count of days.
        yield pd.to_datetime(int(date), unit="D", origin="1899-12-30")
        return
    for day_first in (False, True) if re.match(r"\d\d?\W", date) else (False,):
        with suppress(ValueError, OverflowError):
            yield pd.Timestamp(parse(date, dayfirst=day_first))
