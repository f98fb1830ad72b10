"""Patterns, costs, searches and roll-ups, in NumPy on integer codes. Nothing here imports pyspark."""
