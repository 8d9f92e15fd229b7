import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(15)
    row_count = 300
    x = rng.normal(size=(row_count, 3)) + rng.normal(size=(row_count, 1))
    frame = pd.DataFrame(x * [1, 30, 0.1] + [0, 2000, 1], columns=["a", "b", "c"])
    frame["g"] = rng.choice(list("pqr"), row_count)
    frame["firm"], frame["year"] = rng.integers(25, size=row_count), rng.integers(5, size=row_count)
    frame["trials"], frame["days"] = rng.integers(1, 6, row_count), rng.uniform(0.5, 3, row_count)
    frame["known"] = rng.normal(size=row_count) / 3
    eta = x @ [0.5, -0.3, 0.2] + 0.4 * (frame.g == "q")
    frame["binary"] = (rng.random(row_count) < expit(eta)).astype(int)
    frame["share"] = rng.binomial(frame.trials, expit(eta)) / frame.trials
    frame["visits"] = rng.poisson(np.exp(eta) * frame.days)
    frame["claims"] = rng.poisson(np.exp(eta))
    frame["amount"] = frame.visits * rng.gamma(2, 40, row_count)
    return frame
