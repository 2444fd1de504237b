"""A Slack and a model on loopback, for the demo, the tests and the benchmarks."""
