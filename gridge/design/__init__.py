"""From a formula or arrays to numeric rows and their term structure."""
