extends: flan-t5-small-prover
description: Flan-T5-Small as a single-shot prover, with recipes that take minutes on a CPU.
recipes:
  default: {epochs: 1, batch_size: 8}
