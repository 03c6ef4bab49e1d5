"""The command line. Each command imports what it needs, so that --help is instant."""

import json
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtester.errors import BacktesterError, InputError

if TYPE_CHECKING:
    from backtester.report.tables import Table as Cells

app = typer.Typer(
    help="Which covariance estimator gives the least risky portfolio, and is the difference real?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Config = Annotated[Path, typer.Argument(help="A YAML file.", show_default=False)]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Default: reports/<the config's file name>.")
]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: all cores.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting: window.length=60."),
]
Refresh = Annotated[bool, typer.Option("--refresh", help="Download Yahoo's prices again.")]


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
) -> None:
    """Run a study and write its report. A run that was killed resumes."""
    from backtester.config.loader import read_document
    from backtester.report.tables import summary_table
    from backtester.study.backtest import run_into

    folder = _folder(out, config)
    document = read_document(config, assignments or ())
    result = run_into(folder, document, jobs=jobs, scheduler=scheduler, refresh=refresh)
    _print_outcome(summary_table(result.summary), result.verdict, folder)


@app.command()
def check(
    config: Config,
    assignments: Assignments = None,
    all_findings: Annotated[bool, typer.Option("--all", help="List every finding.")] = False,
    refresh: Refresh = False,
) -> None:
    """Validate a config, audit its data and say what a run would do."""
    from backtester.config.loader import read_document
    from backtester.study.check import check

    document = read_document(config, assignments or ())
    print(*check(document, refresh=refresh, all_findings=all_findings), sep="\n")


@app.command()
def weights(
    config: Config, jobs: Jobs = None, assignments: Assignments = None, refresh: Refresh = False
) -> None:
    """Print, as CSV, each strategy's portfolio as of the last date in the data."""
    from backtester.config.loader import read_document
    from backtester.study.backtest import weights
    from backtester.study.tables import to_csv

    document = read_document(config, assignments or ())
    typer.echo(to_csv(weights(document, jobs=jobs, refresh=refresh)), nl=False)


@app.command()
def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A saved run.")]) -> None:
    """Redraw the report of a saved run."""
    from backtester.study.result import redraw

    redraw(folder)
    print(f"Report: {folder / 'report.html'}")


@app.command()
def simulate(
    config: Config, out: Out = None, jobs: Jobs = None, assignments: Assignments = None
) -> None:
    """Compare estimators on random data whose covariance is known."""
    from backtester.config.loader import read_document
    from backtester.report.simulation import error_table
    from backtester.study.simulate import simulate_into

    folder = _folder(out, config)
    result = simulate_into(folder, read_document(config, assignments or ()), jobs=jobs)
    _print_outcome(error_table(result.summary), result.verdict, folder)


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


def _print_outcome(cells: "Cells", verdict: str, folder: Path) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (
        Column(Text(header), justify="right" if numeric else "left", overflow="fold")
        for header, numeric in zip(cells.headers, cells.numeric, strict=True)
    )
    table = Table(*columns, box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in cells.rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)
    print(f"\n{verdict}\n\nReport: {folder / 'report.html'}")


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except BacktesterError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        sys.exit(f"Error: {error}. No saved run was harmed. Mend this and repeat the command.")
