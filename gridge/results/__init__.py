"""The results classes that ``fit`` returns."""
