"""`formula`: the user's own equation by least squares, and a network for what it misses."""
