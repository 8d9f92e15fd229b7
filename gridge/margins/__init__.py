"""Marginal effects: derivatives and discrete changes of the mean, through the formula."""
