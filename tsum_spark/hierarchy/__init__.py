"""Domain generalization graphs, and the levels that they are made of."""
