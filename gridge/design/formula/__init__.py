"""Formula designs. All use of patsy is in this package."""
