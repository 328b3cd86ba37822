"""Input that is a Python object: lists, data frames, tables and matrices."""
