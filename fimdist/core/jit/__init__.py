"""How fimdist compiles with Numba: decorators, array types and vector instructions."""
