"""What a model does and how well, in tables, figures and the report."""
