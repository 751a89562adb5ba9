"""`optimizer: auto`: several families on the same folds, blended and put in the saved form."""
