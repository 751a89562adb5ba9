"""Settings: their rules, their declarations, and reading them from YAML."""
