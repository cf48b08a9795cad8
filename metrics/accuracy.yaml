description: The share of answers that equal the gold as trimmed strings; also by simple and complex calculation.
implementation: accuracy
names:
  accuracy: Accuracy
  accuracy_simple: Simple
  accuracy_complex: Complex
