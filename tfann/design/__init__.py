"""From a goal for the outputs to the inputs that reach it."""
