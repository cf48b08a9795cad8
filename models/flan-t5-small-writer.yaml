extends: flan-t5-small
description: Flan-T5-Small, fine-tuned to write the conclusion of a step from its premises.
tuning: {method: full}
recipes:
  default: {max_steps: 60, learning_rate: 8.0e-4, batch_size: 16, warmup: 0.05, held_out: 0}
