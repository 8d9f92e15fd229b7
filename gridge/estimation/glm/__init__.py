"""Fit logit, probit and Poisson models by iteratively reweighted least squares (IRLS)."""
