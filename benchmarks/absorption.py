"""Time a two-way fixed-effects fit and its outputs beside linearmodels' PanelOLS.

Each time runs from the frame to the output, and is the shortest of its runs. gridge uses its
default rule. linearmodels gets its index ready-made, and skips its rank check. It has no intervals
for predictions, so that row sets gridge's standard errors against its point predictions.
"""

import sys

import numpy as np
import pandas as pd
from linearmodels import PanelOLS

import gridge.formula.api as grf
from benchmarks.timing import measure_seconds
from gridge import Ridge

COLUMNS = [f"x{number}" for number in range(5)]
PERIOD_COUNT = 20
# For each task: gridge's fit options and output, then linearmodels'.
TASKS = {
    "Fit": ({}, lambda fit: fit.bse, {}, lambda fit: fit.std_errors),
    "Clustered by firm": (
        {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}},
        lambda fit: fit.bse,
        {"cov_type": "clustered", "cluster_entity": True},
        lambda fit: fit.std_errors,
    ),
    "Effects, within R-squared": (
        {},
        lambda fit: (fit.absorbed_effects, fit.rsquared_within),
        {},
        lambda fit: (fit.estimated_effects, fit.rsquared),
    ),
    "Predictions for all rows": (
        {},
        lambda fit: fit.get_prediction().se_mean,
        {},
        lambda fit: fit.predict(effects=True),
    ),
}


def generate_panel(row_count):
    """A fifth of the firm-years are missing at random."""
    rng = np.random.default_rng(0)
    cells = np.sort(rng.choice(row_count * 5 // 4, row_count, replace=False))
    firm, year = np.divmod(cells, PERIOD_COUNT)
    effects = np.sin(firm) + np.cos(year)
    data = pd.DataFrame(rng.normal(size=(row_count, 5)) + effects[:, None], columns=COLUMNS)
    response = data.x0 - data.x1 + effects + rng.normal(size=row_count)
    return data.assign(y=response, firm=firm, year=year)


def time_task(task, data):
    options, read_output, peer_options, read_peer_output = TASKS[task]
    formula, indexed = f"y ~ {' + '.join(COLUMNS)} | firm + year", data.set_index(["firm", "year"])

    def run_gridge():
        results = grf.gridge(formula, data).fit(**options)
        read_output(results)
        return results

    def run_peer():
        effects = {"entity_effects": True, "time_effects": True, "check_rank": False}
        results = PanelOLS(indexed.y, indexed[COLUMNS], **effects).fit(**peer_options)
        read_peer_output(results)
        return results

    if task == "Fit":
        np.testing.assert_allclose(run_gridge().model.fit(Ridge(0)).params, run_peer().params, 1e-6)
    return measure_seconds([run_gridge, run_peer])


def main(large_row_count):
    rule = " ".join("=" * width for width in (25, 9, 10, 16, 13))
    print(
        rule, f"{'Task':25} {'Rows':>9} gridge (s) linearmodels (s) Times as fast", rule, sep="\n"
    )
    for row_count in 1_000, large_row_count:
        data = generate_panel(row_count)
        for task in TASKS:
            own, peer = time_task(task, data)
            print(f"{task:25} {row_count:9,} {own:10.3f} {peer:16.3f} {peer / own:13.1f}")
    print(rule)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
