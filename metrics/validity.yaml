description: The share of well-formed proofs, which the official EntailmentBank metrics never check.
implementation: validity
names:
  valid_proofs: Valid proofs
