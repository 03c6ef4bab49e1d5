"""`python -m benchmarks [everyday] [peers] [width] [growth]` rewrites docs/performance.md."""

import re
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.timing import machine

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def replace_section(name, text):
    between = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page = between.sub(lambda _: f"{text}\n", PAGE.read_text("utf-8"), count=1)
    PAGE.write_text(page, "utf-8")


if __name__ == "__main__":
    replace_section("machine", machine())
    for name in sys.argv[1:] or ["everyday", "peers", "width", "growth"]:
        module = import_module(f"benchmarks.{name}")
        lines = []
        for row in (module.HEADER, ["---"] * len(module.HEADER)):
            lines.append(f"| {' | '.join(row)} |")
        for row in module.rows():
            lines.append(f"| {' | '.join(row)} |")
            print(lines[-1], flush=True)
        replace_section(name, "\n".join(lines))
