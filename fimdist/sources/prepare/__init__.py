"""Rows of a table, from any format, become transactions."""
