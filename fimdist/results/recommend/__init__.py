"""Recommendations for users' baskets, from a result's rules."""
