"""Plots of regret and of how far predictions can be trusted, as scikit-learn Displays."""

from pnml.plot._abstention import AbstentionDisplay
from pnml.plot._effect import EffectDisplay
from pnml.plot._regression_band import RegressionBandDisplay
from pnml.plot._regret_distribution import RegretDistributionDisplay
from pnml.plot._regret_map import RegretMapDisplay
from pnml.plot._reliability import ReliabilityDisplay

__all__ = [
    "AbstentionDisplay",
    "EffectDisplay",
    "RegressionBandDisplay",
    "RegretDistributionDisplay",
    "RegretMapDisplay",
    "ReliabilityDisplay",
]
