"""A fitted model in other formats, one file per format."""
