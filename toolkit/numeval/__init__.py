"""NumEval: calculation programs, chains of thought, the calculator and its own metrics."""
