"""A run with no I/O: facts go in, and decisions come out."""
