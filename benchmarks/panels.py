"""Time the panel and cluster covariances beside statsmodels or linearmodels, in one run.

Each timing covers the whole job: from a frame to standard errors and p-values. The panel has 10
regressors and 20 years, and each firm lies in one of 50 states. No Python library has CR2, nor a
jackknife with absorbed effects, so those rows are compared with the peer's ordinary clusters.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from linearmodels.panel import PanelOLS

import gridge.formula.api as grf
from benchmarks.timing import measure_peak_megabytes, measure_seconds

YEAR_COUNT, STATE_COUNT, LAG_COUNT = 20, 50, 4
REGRESSORS = [f"x{index}" for index in range(10)]
FORMULA = "y ~ " + " + ".join(REGRESSORS)
TWO_WAY = FORMULA + " | firm + year"


def build_panel(row_count):
    rng = np.random.default_rng(0)
    firm, year = np.divmod(np.arange(row_count), YEAR_COUNT)
    exog = rng.normal(size=(row_count, len(REGRESSORS))) + rng.normal(size=(row_count, 1))
    noise = rng.normal(size=row_count) + rng.normal(size=firm[-1] + 1)[firm]
    frame = pd.DataFrame(exog, columns=REGRESSORS)
    return frame.assign(y=exog.sum(axis=1) + noise, firm=firm, year=year, state=firm % STATE_COUNT)


def fit_gridge(data, formula, cov_type, **keywords):
    results = grf.gridge(formula, data).fit(cov_type=cov_type, cov_kwds=keywords)
    return results.bse, results.pvalues


def fit_statsmodels(data, cov_type, **keywords):
    for key in keywords.keys() & {"groups", "time"}:
        keywords[key] = data[keywords[key]].to_numpy()
    results = smf.ols(FORMULA, data).fit(cov_type=cov_type, cov_kwds=keywords)
    return results.bse, results.pvalues


def fit_linearmodels(data, cov_type, clusters=None, **keywords):
    panel = data.set_index(["firm", "year"], drop=False)
    model = PanelOLS(panel.y, panel[REGRESSORS], entity_effects=True, time_effects=True)
    if clusters:
        keywords["clusters"] = panel[clusters]
    results = model.fit(cov_type=cov_type, **keywords)
    return results.std_errors, results.pvalues


def list_cases(data):
    """Label, gridge's job, the peer's name and the peer's job."""
    panel = {"groups": "firm", "time": "year", "maxlags": LAG_COUNT}
    for label, cov_type, keywords, peer_type in [
        ("hac-panel", "hac-panel", panel, "hac-panel"),
        ("hac-groupsum", "hac-groupsum", {"time": "year", "maxlags": LAG_COUNT}, "hac-groupsum"),
        ("cluster-crv3, by state", "cluster-crv3", {"groups": "state"}, "cluster-crv3"),
        ("cluster-cr2, by state", "cluster-cr2", {"groups": "state"}, "cluster-crv3"),
        ("cluster-cr2, by firm", "cluster-cr2", {"groups": "firm"}, "cluster"),
    ]:
        job = partial(fit_gridge, data, FORMULA, cov_type, **keywords)
        peer = partial(fit_statsmodels, data, peer_type, **keywords)
        yield label, job, f"statsmodels, {peer_type}", peer
    job = partial(fit_gridge, data, TWO_WAY, "hac-groupsum", time="year", maxlags=LAG_COUNT)
    peer = partial(fit_linearmodels, data, "kernel", bandwidth=LAG_COUNT)
    yield "hac-groupsum, absorbed", job, "linearmodels, kernel", peer
    peer = partial(fit_linearmodels, data, "clustered", "state")
    for cov_type in "cluster", "cluster-crv3", "cluster-cr2":
        job = partial(fit_gridge, data, TWO_WAY, cov_type, groups="state")
        yield f"{cov_type}, by state, absorbed", job, "linearmodels, clustered", peer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[1_000, 1_000_000])
    arguments = parser.parse_args()
    print(
        '.. csv-table::\n   :header: Covariance, Rows, ms, Peer, "Peer / gridge", "Memory / data"\n'
    )
    for row_count in arguments.rows:
        data, peer_times = build_panel(row_count), {}
        for label, job, peer_name, peer in list_cases(data):
            memory = 1e6 * measure_peak_megabytes(job) / data.memory_usage().sum()
            duration = measure_seconds([job], round_count=1)[0]
            if peer_name not in peer_times:
                peer_times[peer_name] = measure_seconds([peer], round_count=1)[0]
            print(
                f'   "{label}", "{row_count:,}", {1000 * duration:.0f}, "{peer_name}", '
                f"{peer_times[peer_name] / duration:.1f}, {memory:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
