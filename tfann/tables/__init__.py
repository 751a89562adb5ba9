"""Files and DataFrames to and from tables of cells."""
