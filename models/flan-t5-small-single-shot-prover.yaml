extends: flan-t5-small-prover
description: Flan-T5-Small as a single-shot prover, with recipes that take minutes on a CPU.
recipes:
  default: {max_steps: 100, batch_size: 8}
