"""The forges, and the people on them."""
