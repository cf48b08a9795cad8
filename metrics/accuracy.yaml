description: The share of answers that equal the gold as trimmed strings; also by simple and complex calculation.
implementation: accuracy
