"""Frames, the summary and plots."""
