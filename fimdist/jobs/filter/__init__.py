"""Keeping some of a result's rows, as a result of their own."""
