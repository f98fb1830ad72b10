"""The toolkit that every search shares: axes, terms, time bins, costs, tests and the fitting loop."""
