"""Vendors' layouts. A new one is a file here, and a line in ``LAYOUTS``."""

from backtester.io.vendors import funds, terminals, websites, wrds

LAYOUTS = [*funds.LAYOUTS, *terminals.LAYOUTS, *websites.LAYOUTS, *wrds.LAYOUTS]
