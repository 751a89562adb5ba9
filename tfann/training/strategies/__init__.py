"""Which candidates are fitted, and how one model is made of them."""
