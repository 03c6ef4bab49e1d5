"""Vendors' layouts. A new one is a file here, and a line in ``LAYOUTS``."""

from collections.abc import Iterator, Sequence

from backtester.io.vendors import brokers, funds, terminals, websites, wrds
from backtester.io.vendors.layout import Layout, Subject, key_of

LAYOUTS = [*brokers.LAYOUTS, *funds.LAYOUTS, *terminals.LAYOUTS, *websites.LAYOUTS, *wrds.LAYOUTS]


def layouts_of(labels: Sequence[str], subject: Subject) -> Iterator[tuple[Layout, dict[int, str]]]:
    """Each layout whose header these labels are, with the role of each column that it knows."""
    keys = list(map(key_of, labels))
    present = set(keys)
    for layout in LAYOUTS:
        if layout.subject == subject and layout.required <= present:
            yield (
                layout,
                {j: layout.roles[key] for j, key in enumerate(keys) if key in layout.roles},
            )
