"""The forms of a conditional database that the engines share, and the choice among them."""
