"""The canonical form, the rules, the selection of k, and risk."""
