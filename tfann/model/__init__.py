"""A fitted model as plain values, and running it."""
