extends: flan-t5-base
description: Flan-T5-Base with a LoRA adapter trained on the task.
tuning: {method: lora}
recipes:
  paper:
    lora: {rank: 8, alpha: 32, dropout: 0.05, modules: [q, v]}
