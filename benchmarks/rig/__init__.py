"""What the gateway's benchmarks share."""
