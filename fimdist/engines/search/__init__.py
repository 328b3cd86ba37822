"""The depth-first search that the engines share."""
