"""Scan 1: count the items, and keep an encoded copy of the transactions."""
