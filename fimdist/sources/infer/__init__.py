"""How an input is written and what its columns mean, where the user has not said."""
