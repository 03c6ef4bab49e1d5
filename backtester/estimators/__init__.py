"""Covariance estimators: arrays in, an ``Estimate`` out. An import here registers one."""

from backtester.estimators.base import Estimator as Estimator
from backtester.estimators.equal_weight import EqualWeight as EqualWeight
from backtester.estimators.estimate import Estimate as Estimate
from backtester.estimators.ledoit_wolf import LedoitWolf as LedoitWolf
from backtester.estimators.sample import Sample as Sample
