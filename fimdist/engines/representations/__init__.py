"""Forms of a conditional database that both engines use."""
