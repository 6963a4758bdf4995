"""The `Engine` protocol, and the ways of running a model behind it."""
