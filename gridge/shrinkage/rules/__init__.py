"""The rules that choose each component's shrinkage factor."""
