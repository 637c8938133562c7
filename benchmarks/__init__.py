"""phonetorch beside the fastest Python peers. Run `python -m benchmarks --help`."""
