"""One reader for every layout: bytes become tables, and tables become quotes."""
