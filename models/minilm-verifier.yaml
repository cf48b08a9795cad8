kind: verifier
description: MiniLM-L6 as a verifier, with recipes that take minutes on a CPU.
weights: sentence-transformers/all-MiniLM-L6-v2
positive_weight: 1
negatives_per_positive: 1
recipes:
  default: {max_steps: 250, learning_rate: 1.0e-4, batch_size: 32, held_out: 0}
  default@entailmentbank_task2: {max_steps: 60}
