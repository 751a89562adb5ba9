"""From a goal to the inputs that meet it, or to the next experiments."""
