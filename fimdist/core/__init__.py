"""What every other package shares: flat arrays, labels, hashing and compiling."""
