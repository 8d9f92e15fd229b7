"""Covariance estimators, interval methods and hypothesis tests."""
