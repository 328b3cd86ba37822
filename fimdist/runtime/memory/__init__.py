"""The memory budget, and what keeps a process within it."""
