"""The network that a config names: the job, one loop, and its solvers."""
