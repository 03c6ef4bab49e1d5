"""The command line, as a user's shell would start it."""

import subprocess
import sys

from tests.markets import random_prices

COMMAND = [sys.executable, "-m", "backtester"]
SMALL_STUDY = """\
data: {prices: prices.csv}
window: {length: 30}
strategies:
  LW: {estimator: ledoit_wolf}
  Tyler: {estimator: tyler, tune: {strength: [0.1, 0.5]}}
"""


def backtester(folder, *arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        **options,
    )


def write_study(folder, config=SMALL_STUDY, rows=100):
    random_prices(rows, 6).to_csv(folder / "prices.csv")
    (folder / "study.yaml").write_text(config)
    return folder / "study.yaml"


def contents(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
