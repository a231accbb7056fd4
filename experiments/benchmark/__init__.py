"""Training speed beside its peers, on whatever device is present. See docs/performance.md."""
