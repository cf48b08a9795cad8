extends: flan-t5-large
description: Flan-T5-Large with a LoRA adapter trained on the task.
tuning: {method: lora}
recipes:
  default@numhg_reasoning: {lora: {top_layers: 12}}
  default@qqa: {epochs: 3, learning_rate: 5e-4, held_out: 0, lora: {top_layers: 12}}
  paper:
    lora: {rank: 8, alpha: 32, dropout: 0.05, modules: [q, v]}
