"""Running a simulation."""

import json
from os import PathLike
from pathlib import Path

from backtester.config.loader import ConfigSource, Document, read_document
from backtester.engine.hashing import versions
from backtester.files import check_publishable, publish
from backtester.report import simulation as report
from backtester.simulation.outcome import Simulation, run_trials
from backtester.simulation.settings import SimulationSettings
from backtester.study.result import encoded
from backtester.study.tables import to_csv
from backtester.tasks import Runner

FORMAT_VERSION = 1
TABLES = ("summary", "candidates", "replications")


class SimulationResult(Simulation):
    """A finished simulation, as `simulate` returns it.

    Attributes
    ----------
    summary
        A row for each distribution, shape and estimator: its mean errors.
    candidates
        The same for every candidate of a tuned estimator.
    replications
        The errors on each random sample.

    Examples
    --------
    >>> import backtester
    >>> result = backtester.simulate({
    ...     "distributions": {"Gaussian": {"correlation": 0.5}},
    ...     "sizes": {"rows": 12, "assets": 10},
    ...     "estimators": {"Sample": "sample", "Ledoit-Wolf": "ledoit_wolf"},
    ... })
    >>> len(result.summary)
    2
    """

    @property
    def verdict(self) -> str:
        """Which estimator came nearest to the truth, in a few sentences."""
        return " ".join(report.verdict(self))

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the report and the tables. The folder appears whole or not at all."""
        publish(Path(folder).expanduser(), self._files())

    def _files(self) -> dict[str, bytes]:
        config = self.settings.model_dump(mode="json", fallback=repr)
        metadata = {"format_version": FORMAT_VERSION, "config": config, "versions": versions()}
        files = {f"{name}.csv": to_csv(getattr(self, name)) for name in TABLES}
        files["simulation.json"] = (json.dumps(metadata, indent=1) + "\n").encode()
        return files | encoded(report.render(self, config, versions()))

    def __repr__(self) -> str:
        return f"{self.settings.name}\n\n{self.summary}"


def simulate(config: ConfigSource, *, jobs: int | None = None) -> SimulationResult:
    """Run the Monte Carlo comparison that a YAML file or a dict describes. Nothing is written.

    Parameters
    ----------
    config
        A YAML file, or the same keys as a dict.
    jobs
        How many processes to use. Default: all cores.

    Examples
    --------
    >>> import backtester
    >>> result = backtester.simulate({
    ...     "distributions": {"Gaussian": {"correlation": 0.5}},
    ...     "sizes": {"rows": 12, "assets": 10},
    ...     "estimators": {"Sample": "sample", "Ledoit-Wolf": "ledoit_wolf"},
    ... })
    >>> "Ledoit-Wolf" in result.verdict
    True
    """
    document = read_document(config)
    settings = document.validate(SimulationSettings)
    name = settings.name or (document.path.stem if document.path else "Simulation")
    outcome = run_trials(settings.model_copy(update={"name": name}), Runner(jobs))
    return SimulationResult(**vars(outcome))


def simulate_into(folder: Path, document: Document, *, jobs: int | None) -> SimulationResult:
    """Run and save. A folder that cannot be written is refused before the work starts."""
    names = ["report.html", "simulation.json", *(f"{table}.csv" for table in TABLES)]
    check_publishable(folder, names, document.path)
    result = simulate(document, jobs=jobs)
    publish(folder, result._files(), document.path, document.inputs)
    return result
