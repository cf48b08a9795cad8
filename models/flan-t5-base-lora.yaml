extends: flan-t5-base
description: Flan-T5-Base with a LoRA adapter trained on the task.
tuning: {method: lora}
recipes:
  default@numhg_headline: {epochs: 0.8, learning_rate: 2e-3, held_out: 0, lora: {top_layers: 6}}
  default@numhg_reasoning: {learning_rate: 3e-3, lora: {top_layers: 6}}
  paper:
    lora: {rank: 8, alpha: 32, dropout: 0.05, modules: [q, v]}
