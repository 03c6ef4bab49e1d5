"""Independent tasks, run here, on all cores or on a cluster, and resumed after a kill."""

from backtester.tasks.checkpoint import Checkpoint
from backtester.tasks.runner import Runner

__all__ = ["Checkpoint", "Runner"]
