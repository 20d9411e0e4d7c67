"""A synthetic Runtype account and a loopback server for it. The demo, tests and benchmarks share them."""
