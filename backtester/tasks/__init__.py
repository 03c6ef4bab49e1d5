"""Independent tasks, run here, on all cores or on a cluster, and a cache of their results."""

from backtester.tasks.cache import Cache
from backtester.tasks.runner import Runner

__all__ = ["Cache", "Runner"]
