"""What benchmarks write in the manual: each part lies between <!-- name --> and <!-- end -->."""

import re

from benchmarks.timing import ROOT


def _section(name):
    return re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)


def read_section(page, name):
    return _section(name).search((ROOT / page).read_text("utf-8"))[0].strip()


def write_section(page, name, text):
    old = (ROOT / page).read_text("utf-8")
    content, count = _section(name).subn(lambda _: f"\n{text}\n\n", old, count=1)
    assert count == 1, f"{page} has no place for {name}"
    (ROOT / page).write_text(content, "utf-8")


def write_table(page, name, header, rows):
    lines = [f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
    for row in rows:
        lines.append(f"| {' | '.join(row)} |")
        print(lines[-1], flush=True)
    write_section(page, name, "\n".join(lines))


def read_table(page, name):
    """A dict of cells for each row, without the marks of bold type."""
    lines = read_section(page, name).replace("**", "").splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]
