"""The commands. Each checks its options before it imports anything that is slow to load."""
