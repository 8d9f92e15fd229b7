"""The saved schema, and converters for older formats."""
