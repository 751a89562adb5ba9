"""Ways to move a network's weights. They see a problem and small settings, never a Config."""
