"""Text files: their lines and cells, and a piece for each kind of text."""
