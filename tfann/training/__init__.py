"""Fitting networks: one loop, three solvers, and the choice among them."""
