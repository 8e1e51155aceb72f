"""The quantities of both papers, as functions. Logarithms are natural, and labels are 0, 1, ...

Each row of a ``channel`` is a distribution. A bare equation number is that of Fogel and Feder,
"Universal Supervised Learning for Individual Data". "Rosas" is Rosas, Mediano and Gastpar,
"Learning, compression, and leakage".
"""

from pnml.theory._capacity import Capacity, Mixture, batch_capacity, refined_mixture
from pnml.theory._finite_class import FiniteClass
from pnml.theory._leakage import (
    LeakageBounds,
    leakage_bounds,
    maximal_leakage,
    multinomial_complexity,
    nml,
    stochastic_complexity,
    worst_case_regret,
)
from pnml.theory._loo_bounds import pnml_bound, sequence_nml, sequence_nml_bound
from pnml.theory._loo_minimax import LooMinimax, loo_minimax
from pnml.theory._regret import expected_regret, loo_regret

__all__ = [
    "Capacity",
    "FiniteClass",
    "LeakageBounds",
    "LooMinimax",
    "Mixture",
    "batch_capacity",
    "expected_regret",
    "leakage_bounds",
    "loo_minimax",
    "loo_regret",
    "maximal_leakage",
    "multinomial_complexity",
    "nml",
    "pnml_bound",
    "refined_mixture",
    "sequence_nml",
    "sequence_nml_bound",
    "stochastic_complexity",
    "worst_case_regret",
]
