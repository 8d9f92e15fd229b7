"""Robust covariance estimators, one class each."""
