"""Interval methods, one class each."""
