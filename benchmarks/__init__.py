"""The toolkit's speed beside that of its peers. Run `python -m benchmarks --help`."""
