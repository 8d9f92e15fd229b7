"""GRidgeIV beside 2SLS and LIML: accuracy, coverage and time."""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import linalg

from benchmarks.coverage import print_table
from benchmarks.timing import measure_seconds
from gridge import GRidgeIV

EFFECT, ERROR_CORRELATION = 1.0, 0.6
TIMING_SHAPE = (300_000, 180)


@dataclass(frozen=True)
class Setting:
    """AR(1) instruments, and errors of unit variance on average."""

    row_count: int
    instrument_count: int
    correlation: float
    concentration: float
    slopes: str
    is_heteroskedastic: bool = False
    control_count: int = 0
    cluster_size: int = 0
    has_effects: bool = False  # one for each cluster, absorbed

    @property
    def label(self):
        extras = ["heteroskedastic"] * self.is_heteroskedastic
        extras += [f"{self.control_count} controls"] * bool(self.control_count)
        if self.cluster_size:
            kind = "absorbed effects" if self.has_effects else "clusters"
            extras.append(f"{self.row_count // self.cluster_size} {kind}")
        numbers = self.row_count, self.instrument_count, self.correlation, self.concentration
        return ", ".join([*map("{:g}".format, numbers), self.slopes, *extras])

    @property
    def is_many_correlated(self):
        return self.instrument_count >= 30 and self.correlation > 0

    def draw_normal(self, column_count, rng):
        """Standard normal columns, with half of the variance common to each cluster."""
        values = rng.normal(size=(self.row_count, column_count))
        if not self.cluster_size or self.has_effects:
            return values
        common = rng.normal(size=(self.row_count // self.cluster_size, column_count))
        return (values + common.repeat(self.cluster_size, axis=0)) / np.sqrt(2)

    def fit_sample(self, rng):
        count = self.instrument_count
        factor = linalg.cholesky(linalg.toeplitz(self.correlation ** np.arange(count)))
        instruments = self.draw_normal(count, rng) @ factor
        errors = self.draw_normal(2, rng) @ linalg.cholesky(linalg.toeplitz([1, ERROR_CORRELATION]))
        if self.is_heteroskedastic:
            # Rows with high leverage have large errors, which is where LIML is inconsistent.
            scales = np.exp(0.4 * rng.normal(size=(self.row_count, 1)) - 0.16)
            instruments, errors = instruments * scales, errors * scales
        slopes = {
            "equal": np.ones(count),
            "1/j^2": np.arange(1, count + 1) ** -2.0,
            "normal": rng.normal(size=count),
        }[self.slopes]
        signal = instruments @ slopes
        signal *= np.sqrt(self.concentration) / np.linalg.norm(signal)
        controls = rng.normal(size=(self.row_count, self.control_count))
        confounder = controls.sum(axis=1) / np.sqrt(max(self.control_count, 1))
        options, groups = {}, np.arange(self.row_count) // max(self.cluster_size, 1)
        if self.has_effects:
            confounder, options = rng.normal(size=groups[-1] + 1)[groups], {"absorb": groups}
        endog = signal + confounder + errors[:, 1]
        model = GRidgeIV(
            EFFECT * endog + confounder + errors[:, 0],
            np.column_stack([np.ones(self.row_count), controls]),
            endog,
            instruments + 0.5 * confounder[:, None],
            **options,
        )
        return model.fit(clusters=groups if self.cluster_size and not self.has_effects else None)


SETTINGS = [
    Setting(200, 60, 0.9, 40, "equal"),
    Setting(200, 60, 0.5, 60, "1/j^2"),
    Setting(200, 150, 0.9, 60, "normal"),
    Setting(400, 100, 0.95, 100, "normal"),
    Setting(200, 30, 0, 60, "normal"),
    Setting(200, 5, 0.5, 100, "equal"),
    Setting(200, 1, 0, 40, "equal"),
    Setting(100, 200, 0.9, 60, "normal"),
    Setting(200, 60, 0.9, 80, "normal", is_heteroskedastic=True),
    Setting(200, 60, 0.9, 80, "normal", control_count=50),
    Setting(200, 60, 0.9, 80, "normal", True, control_count=50),
    Setting(300, 60, 0.9, 80, "normal", cluster_size=3, has_effects=True),
    Setting(400, 60, 0.9, 200, "normal", cluster_size=5),
    Setting(300, 40, 0.9, 300, "normal", True, control_count=10, cluster_size=10),
]


def score_fit(results):
    comparison = results.compare_estimators()
    errors = np.abs(comparison.params.iloc[-1] - EFFECT)
    is_covered = errors <= 1.96 * comparison.bse.iloc[-1]
    lower, upper = results.conf_int().iloc[-1]
    return {
        "Error": errors["GRidgeIV"],
        "2SLS error": errors["2SLS"],
        "LIML error": errors["LIML"],
        "Wald": lower <= EFFECT <= upper,
        "AR": results.anderson_rubin_test(EFFECT).pvalue >= 0.05,
        "2SLS": is_covered["2SLS"],
        "LIML": is_covered["LIML"] if np.isfinite(errors["LIML"]) else np.nan,
        "Flagged weak": results.is_weak,
    }


def simulate_settings(settings, replicate_count, rng):
    """Median absolute errors, and the means of the other scores."""
    rows = {}
    for setting in settings:
        draws = [score_fit(setting.fit_sample(rng)) for _ in range(replicate_count)]
        scores = pd.DataFrame(draws, dtype=float)
        errors = scores.columns[:3]
        rows[setting.label] = pd.concat(
            [scores[errors].median(), scores.drop(columns=errors).mean()]
        )
    return pd.DataFrame(rows).T.rename_axis("n, instruments, correlation, concentration, slopes")


def report_accuracy(replicate_count, rng):
    table = simulate_settings(SETTINGS, replicate_count, rng)
    table.insert(1, "Over LIML's", ratios := table["Error"] / table["LIML error"])
    print_table(f"Median absolute error and 95% coverage, {replicate_count} draws each", table)
    is_many = np.array([setting.is_many_correlated for setting in SETTINGS])
    mean = np.exp(np.log(ratios[is_many]).mean())
    print(f"\nError over LIML's with many correlated instruments, geometric mean: {mean:.3f}")
    print(f"With few or uncorrelated instruments, at worst: {ratios[~is_many].max():.3f}")


def report_irrelevant(replicate_count, rng):
    settings = [replace(setting, concentration=0) for setting in SETTINGS]
    table = simulate_settings(settings, replicate_count, rng)[["AR", "Wald", "Flagged weak"]]
    print_table(f"Irrelevant instruments, {replicate_count} draws each", table)


def report_time(_, rng):
    from linearmodels.iv import IV2SLS

    row_count, count = TIMING_SHAPE
    instruments = rng.normal(size=TIMING_SHAPE) + rng.normal(size=(row_count, 1))
    exog = np.column_stack([np.ones(row_count), rng.normal(size=(row_count, 4))])
    errors = rng.normal(size=(2, row_count))
    endog = instruments.sum(axis=1) / (10 * count) + errors.sum(axis=0)
    arguments = EFFECT * endog + errors[0], exog, endog, instruments
    fits = {
        "GRidgeIV": lambda: GRidgeIV(*arguments).fit().std_errors,
        "IV2SLS": lambda: IV2SLS(*arguments).fit().std_errors,
    }
    seconds = dict(zip(fits, measure_seconds(fits.values()), strict=True))
    table = pd.Series(seconds).to_frame("Seconds")
    table["Over IV2SLS's"] = table["Seconds"] / seconds["IV2SLS"]
    print_table(f"{row_count:,} rows and {count} instruments, with robust errors", table)


CASES = {"accuracy": report_accuracy, "irrelevant": report_irrelevant, "time": report_time}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", choices=CASES, default="accuracy")
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parsed = parser.parse_args()
    CASES[parsed.case](parsed.draws, np.random.default_rng(parsed.seed))
