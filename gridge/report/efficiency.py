"""De Boer and Hafner's Table 1."""

import pandas as pd
from scipy import stats

from gridge.shrinkage.rules.explicit import Explicit
from gridge.shrinkage.rules.smooth import HoerlKennard


def efficiency_table() -> pd.DataFrame:
    """The weighted risk L (eq. 17) of the paper's ten rules, computed afresh.

    The columns are five normal priors for theta, by their standard deviation v, and the
    uniform prior on (0, 10). Least squares has 1 in every column.
    """
    settings = [(tau, gamma) for tau in (2, 4) for gamma in (0, 0.5, 1)] + [(6, 1), (8, 1), (10, 1)]
    rules = [HoerlKennard(), *(Explicit(tau, gamma) for tau, gamma in settings)]
    priors = {f"v={v:g}": v for v in (0.1, 0.5, 1, 2, 4)} | {"uniform": stats.uniform(0, 10)}
    values = [[rule.weighted_risk(prior) for prior in priors.values()] for rule in rules]
    return pd.DataFrame(values, pd.Index(map(repr, rules), name="rule"), list(priors))
