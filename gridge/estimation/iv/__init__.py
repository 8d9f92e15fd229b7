"""The instrumental-variables model, from its design to its fit."""
