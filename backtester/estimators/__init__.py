"""Covariance estimators: arrays in, an ``Estimate`` out. An import here registers one."""

from backtester.estimators.base import Estimator as Estimator
from backtester.estimators.blend import Blend as Blend
from backtester.estimators.context import Context as Context
from backtester.estimators.dynamic.composite import Composite as Composite
from backtester.estimators.dynamic.dcc import DCCNL as DCCNL
from backtester.estimators.dynamic.ensemble import Ensemble as Ensemble
from backtester.estimators.dynamic.ewma import EWMA as EWMA
from backtester.estimators.dynamic.factor_model import FactorModel as FactorModel
from backtester.estimators.dynamic.overlapping import Overlapping as Overlapping
from backtester.estimators.dynamic.time_varying import TimeVarying as TimeVarying
from backtester.estimators.equal_weight import EqualWeight as EqualWeight
from backtester.estimators.estimate import Estimate as Estimate
from backtester.estimators.m_estimators.cauchy import Cauchy as Cauchy
from backtester.estimators.m_estimators.factor_t import FactorT as FactorT
from backtester.estimators.m_estimators.huber import Huber as Huber
from backtester.estimators.m_estimators.student_t import StudentT as StudentT
from backtester.estimators.m_estimators.tyler import Tyler as Tyler
from backtester.estimators.sample import Sample as Sample
from backtester.estimators.shrinkage.ledoit_wolf import LedoitWolf as LedoitWolf
from backtester.estimators.shrinkage.qis import QIS as QIS
from backtester.estimators.shrinkage.rcnl import RCNL as RCNL
from backtester.estimators.subset.mcd import MCD as MCD
from backtester.estimators.subset.mrcd import MRCD as MRCD
from backtester.estimators.subset.ogk import OGK as OGK
