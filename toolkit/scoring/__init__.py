"""Per-example statistics, aggregates, intervals and paired tests."""
