"""Normal priors on the slopes, given or learnt from the data."""
