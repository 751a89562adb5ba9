"""A finished fit: its scores beside baselines, related rows, intervals and warnings."""
