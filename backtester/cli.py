"""The command line. Each command imports what it needs, so that --help is instant."""

import atexit
import gc
import json
import re
import sys
import traceback
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtester.errors import BacktesterError, InputError, explained

if TYPE_CHECKING:
    from backtester.report.tables import Cells

app = typer.Typer(
    help="Which covariance estimator gives the least risky portfolio, and is the difference real?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Config = Annotated[
    Path,
    typer.Argument(
        help="A YAML file, or a file of prices for the default study.", show_default=False
    ),
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Default: reports/<the config's file name>.")
]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: all cores.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting: window.length=60."),
]
Refresh = Annotated[bool, typer.Option("--refresh", help="Download Yahoo's prices again.")]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Fit everything again.")]
# main() reads it, since a failure must be worded there.
Debug = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]


@app.callback()
def before_any_command(debug: Debug = False) -> None:
    pass


@app.command()
def run(
    config: Config,
    out: Out = None,
    jobs: Jobs = None,
    assignments: Assignments = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    refresh: Refresh = False,
    no_cache: NoCache = False,
    debug: Debug = False,
) -> None:
    """Run a study and write its report."""
    from backtester.config.loader import read_document
    from backtester.study.backtest import run_into
    from backtester.tasks import Runner

    folder = _folder(out, config)
    document = read_document(config, assignments or ())
    result = run_into(
        folder, document, Runner(jobs, scheduler), refresh=refresh, cache=_cache(no_cache)
    )
    _print_outcome(result._tables(), result.verdict, folder)


@app.command()
def check(
    config: Config,
    assignments: Assignments = None,
    all_findings: Annotated[bool, typer.Option("--all", help="List every finding.")] = False,
    corrections: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the corrections that it proposes.")
    ] = None,
    refresh: Refresh = False,
    debug: Debug = False,
) -> None:
    """Validate a config, audit its data and say what a run would do."""
    from backtester.config.loader import read_document
    from backtester.study.check import check

    document = read_document(config, assignments or ())
    print(
        *check(document, refresh=refresh, all_findings=all_findings, corrections=corrections),
        sep="\n",
    )


@app.command()
def weights(
    config: Config,
    jobs: Jobs = None,
    assignments: Assignments = None,
    refresh: Refresh = False,
    no_cache: NoCache = False,
    debug: Debug = False,
) -> None:
    """Print, as CSV, each strategy's portfolio as of the last date in the data."""
    from backtester.config.loader import read_document
    from backtester.study.live import weights
    from backtester.study.tables import to_csv

    document = read_document(config, assignments or ())
    table = weights(
        document, jobs=jobs, refresh=refresh, cache=_cache(no_cache), check_with_cvxpy=True
    )
    typer.echo(to_csv(table), nl=False)


def _amount(text: str) -> float:
    """As a broker shows it, such as $1,050,000.00. Any other use of a comma is refused."""
    if not re.fullmatch(r"(\d{1,3}(,\d{3})+|\d+)(\.\d+)?(e\d+)?", bare := text.strip(" $€£¥")):
        raise typer.BadParameter(f"write {text} as digits with a decimal point: 1050000.00")
    return float(bare.replace(",", ""))


@app.command()
def trades(
    config: Config,
    holdings: Annotated[
        Path, typer.Option(metavar="FILE", help="A broker's positions, or tickers with weights.")
    ],
    value: Annotated[
        float | None,
        typer.Option(metavar="AMOUNT", parser=_amount, help="The fund's, as the broker shows it."),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="TICKER", help="A holding to leave alone.")
    ] = None,
    min_order: Annotated[
        float | None, typer.Option(metavar="AMOUNT", parser=_amount, help="The least order.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the orders and a page here.")
    ] = None,
    jobs: Jobs = None,
    assignments: Assignments = None,
    refresh: Refresh = False,
    no_cache: NoCache = False,
    debug: Debug = False,
) -> None:
    """Print, as CSV, the orders from your holdings to each strategy's portfolio."""
    from backtester.config.loader import read_document
    from backtester.study.live import orders_csv, trades

    table = trades(
        read_document(config, assignments or ()),
        holdings,
        value=value,
        keep=[ticker.strip() for each in keep or () for ticker in each.split(",")],
        min_order=min_order or 0.0,
        out=out,
        jobs=jobs,
        refresh=refresh,
        cache=_cache(no_cache),
        check_with_cvxpy=True,
    )
    typer.echo(orders_csv(table), nl=False)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A saved run.")],
    debug: Debug = False,
) -> None:
    """Redraw the report of a saved run."""
    from backtester.study.result import redraw

    redraw(folder)
    print(f"Report: {folder / 'report.html'}")


@app.command()
def combine(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Saved runs.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the result.")],
    debug: Debug = False,
) -> None:
    """Put several saved runs into one table, chart and verdict."""
    from backtester.study.combined import combine

    combined = combine(folders)
    combined.save(out)
    _print_outcome(combined._tables(), combined.verdict, out)


@app.command()
def simulate(
    config: Config,
    out: Out = None,
    jobs: Jobs = None,
    assignments: Assignments = None,
    debug: Debug = False,
) -> None:
    """Compare estimators on random data whose covariance is known."""
    from backtester.config.loader import read_document
    from backtester.report.simulation import error_table
    from backtester.study.simulate import simulate_into

    folder = _folder(out, config)
    result = simulate_into(folder, read_document(config, assignments or ()), jobs=jobs)
    _print_outcome([error_table(result.summary)], result.verdict, folder)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    """Write the example configs, overwriting nothing."""
    from backtester.study.examples import write_examples

    print(*write_examples(folder), sep="\n")
    print(f"\nNext: backtester run {folder / 'sp500_monthly.yaml'}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of a study's config, for editors."""
    from backtester.config.schema import study_schema

    print(json.dumps(study_schema(), indent=1))


def _folder(out: Path | None, config: Path) -> Path:
    return out.expanduser() if out else Path("reports", config.stem)


def _cache(no_cache: bool) -> Path | None:
    from platformdirs import user_cache_path

    return None if no_cache else user_cache_path("backtester")


def _print_outcome(tables: "list[Cells]", verdict: str, folder: Path) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    for cells in tables:
        columns = (
            Column(Text(header), justify="right" if numeric else "left", overflow="fold")
            for header, numeric in zip(cells.headers, cells.numeric, strict=True)
        )
        table = Table(*columns, box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in cells.rows:
            table.add_row(*map(Text, row))
        Console(width=None if sys.stdout.isatty() else 1000).print(table)
        print(*cells.notes, "", sep="\n")
    print(f"{verdict}\n\nReport: {folder / 'report.html'}")


def _was_interrupted(error: BaseException | None) -> bool:
    """Compiled code, and an import, can turn Ctrl-C into another error."""
    if error is None or isinstance(error, KeyboardInterrupt):
        return error is not None
    return _was_interrupted(error.__cause__ or error.__context__)


def main() -> None:
    # Libraries leave a million objects that are never garbage, and each collection walks them.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except Exception as error:
        if _was_interrupted(error):
            sys.exit(130)
        if "--debug" in sys.argv:
            traceback.print_exc()
        if isinstance(error, OSError):
            sys.exit(f"Error: {error}. No saved run was harmed. Mend this and repeat the command.")
        known = error if isinstance(error, BacktesterError) else explained(error)
        print(f"Error: {known}", file=sys.stderr)
        sys.exit(2 if isinstance(known, InputError) else 1)
