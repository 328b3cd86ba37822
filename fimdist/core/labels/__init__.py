"""Labels, the users' names for items: numbering, hashing and finding them."""
