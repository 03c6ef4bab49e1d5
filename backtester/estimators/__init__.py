"""Covariance estimators: arrays in, an ``Estimate`` out. An import here registers one."""

from backtester.estimators.base import Estimator as Estimator
from backtester.estimators.blend import Blend as Blend
from backtester.estimators.cauchy import Cauchy as Cauchy
from backtester.estimators.composite import Composite as Composite
from backtester.estimators.equal_weight import EqualWeight as EqualWeight
from backtester.estimators.estimate import Estimate as Estimate
from backtester.estimators.factor_t import FactorT as FactorT
from backtester.estimators.huber import Huber as Huber
from backtester.estimators.ledoit_wolf import LedoitWolf as LedoitWolf
from backtester.estimators.mcd import MCD as MCD
from backtester.estimators.mrcd import MRCD as MRCD
from backtester.estimators.ogk import OGK as OGK
from backtester.estimators.qis import QIS as QIS
from backtester.estimators.rcnl import RCNL as RCNL
from backtester.estimators.sample import Sample as Sample
from backtester.estimators.student_t import StudentT as StudentT
from backtester.estimators.time_varying import TimeVarying as TimeVarying
from backtester.estimators.tyler import Tyler as Tyler
