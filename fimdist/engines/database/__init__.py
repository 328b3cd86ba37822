"""Weighted transactions on their way into a conditional database."""
