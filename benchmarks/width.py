"""Every feature, small and large, and the large ones on release 0.1.0 too."""

import json
import tempfile
from pathlib import Path

from benchmarks.timing import ROOT, process, release, shown

HEADER = ["Work", "Small", "Large", "Large, in 0.1.0"]


def rows():
    columns = []
    with tempfile.TemporaryDirectory() as folder, release() as old:
        for size, code in ("small", ROOT), ("large", ROOT), ("large", old):
            file = Path(folder, "times.json")
            process("-m", "benchmarks.features", size, file, code=code, one_core=True)
            columns.append(json.loads(file.read_text()))
    for work in columns[0]:
        yield [work, *(shown(times[work]) if times.get(work) else "" for times in columns)]
