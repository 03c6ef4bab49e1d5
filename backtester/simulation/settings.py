"""A simulation's whole config."""

from itertools import product
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from backtester.config.strategy import Candidate, TunedEstimator, candidates
from backtester.config.study import MAX_STRATEGIES, Label
from backtester.settings import SettingError, Settings
from backtester.simulation.distributions import Distribution

MAX_CELLS = 1000
MAX_FITS = 5_000_000
MAX_VALUES = 50_000_000

OneOrMore = BeforeValidator(lambda size: size if isinstance(size, list | tuple | range) else [size])


class Size(Settings):
    """Every combination of these numbers of rows and of assets."""

    rows: Annotated[
        list[Annotated[int, Field(ge=2)]], Field(min_length=1, max_length=MAX_CELLS), OneOrMore
    ]
    assets: Annotated[
        list[Annotated[int, Field(ge=1, le=5000)]],
        Field(min_length=1, max_length=MAX_CELLS),
        OneOrMore,
    ]

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if max(self.rows) * max(self.assets) > MAX_VALUES:
            raise ValueError(f"a sample would hold over {MAX_VALUES:,} values. Make it smaller.")
        return self


class Cell(NamedTuple):
    distribution: str
    rows: int
    assets: int


class SimulationSettings(Settings):
    """A Monte Carlo comparison of estimators against a known covariance."""

    name: str | None = None
    """The report's title. Default: the file's name."""
    distributions: dict[Label, Distribution] = Field(min_length=1, max_length=20)
    """Label: the true distribution."""
    sizes: Annotated[list[Size], Field(min_length=1, max_length=20), OneOrMore]
    estimators: dict[Label, TunedEstimator] = Field(min_length=1, max_length=MAX_STRATEGIES)
    """Label: settings, as for a backtest's strategy. ``tune`` chooses against the truth."""
    error: Literal["kl", "mse", "variance"] = "kl"
    """How an estimate is scored."""
    replications: int = Field(100, ge=2)
    """The samples drawn from each distribution at each size."""
    seed: int = Field(0, ge=0)

    def cells(self) -> list[Cell]:
        shapes = dict.fromkeys(shape for s in self.sizes for shape in product(s.rows, s.assets))
        return [Cell(label, *shape) for label in self.distributions for shape in shapes]

    def contestants(self) -> dict[str, list[Candidate]]:
        """Each estimator's candidates. One that is tuned sees the truth, and its label says so."""
        return {
            shown_label(label, entry): candidates(entry.estimator, entry.tune)
            for label, entry in self.estimators.items()
        }

    @model_validator(mode="after")
    def _check_work(self) -> Self:
        cells = len(self.distributions) * sum(len(s.rows) * len(s.assets) for s in self.sizes)
        if cells > MAX_CELLS:
            cause = (
                f"with the distributions, this makes {cells:,} cells. Give at most {MAX_CELLS:,}."
            )
            raise SettingError(cause, ("sizes",))
        contestants = self.contestants()
        if len(contestants) < len(self.estimators):
            cause = "two labels are the same once (oracle) is added. Change one."
            raise SettingError(cause, ("estimators",))
        fits = cells * self.replications * sum(map(len, contestants.values()))
        if fits > MAX_FITS:
            cause = f"this makes {fits:,} fits, over the limit of {MAX_FITS:,}. Lower it."
            raise SettingError(cause, ("replications",))
        widest = max(max(size.assets) for size in self.sizes)
        for label, distribution in self.distributions.items():
            if distribution.covariance and (held := len(distribution.covariance.values)) < widest:
                cause = f"it has {held} assets, and sizes asks for {widest}. Lower that."
                raise SettingError(cause, ("distributions", label, "covariance"))
            if self.error == "mse" and distribution.nu and distribution.nu <= 2:
                cause = "there is no covariance unless nu is over 2. Raise it, or use error: kl."
                raise SettingError(cause, ("distributions", label, "nu"))
        return self


def shown_label(label: str, entry: TunedEstimator) -> str:
    return f"{label} (oracle)" if entry.tune and "oracle" not in label.casefold() else label
