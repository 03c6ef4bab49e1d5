"""Every feature, small and large, and, only printed, the large ones beside the last release."""

import json
import tempfile
from pathlib import Path

from benchmarks.timing import ROOT, process, release, shown

HEADER = ["Work", "Small", "Large"]


def rows():
    columns = []
    with tempfile.TemporaryDirectory() as folder, release() as old:
        for size, code in ("small", ROOT), ("large", ROOT), ("large", old):
            file = Path(folder, "times.json")
            process("-m", "benchmarks.features", size, file, code=code, one_core=True)
            columns.append(json.loads(file.read_text()))
    small, large, released = columns
    for work in small:
        if released.get(work):
            print(f"{large[work] / released[work]:.2f} of the last release's time:", end=" ")
        yield [work, *(shown(times[work]) if times.get(work) else "" for times in (small, large))]
