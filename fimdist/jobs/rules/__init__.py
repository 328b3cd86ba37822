"""The job that derives association rules."""
