"""Files: finding them, and a reader for each format."""
