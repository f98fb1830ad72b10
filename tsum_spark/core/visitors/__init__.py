"""Visitors: the column that identifies one, the weight of one event, and which sources are oversized."""
