"""pi against its peers: `python -m benchmarks`."""
