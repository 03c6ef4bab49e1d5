"""`python -m benchmarks [TABLE...]` rewrites tables of docs/performance.md, by default all."""

import sys
from importlib import import_module

from benchmarks.headlines import SPEED
from benchmarks.pages import write_section, write_table
from benchmarks.timing import machine

if __name__ == "__main__":
    write_section(SPEED, "machine", machine())
    for name in sys.argv[1:] or ["everyday", "peers", "objectives", "width", "growth"]:
        module = import_module(f"benchmarks.{name}")
        write_table(SPEED, name, module.HEADER, module.rows())
