"""Linear algebra and quadrature on plain arrays."""
