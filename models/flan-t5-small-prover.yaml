extends: flan-t5-small
description: Flan-T5-Small as the prover of a proof system, with recipes that take minutes on a CPU.
max_input_tokens: 1024
tuning: {method: full}
recipes:
  default: {epochs: 2, learning_rate: 8.0e-4, batch_size: 16, warmup: 0.05, held_out: 0}
  default@entailmentbank_task2: {max_steps: 70, learning_rate: 4.0e-4, batch_size: 8}
