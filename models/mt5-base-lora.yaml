extends: mt5-base
description: mT5-Base with a LoRA adapter trained on the task.
tuning: {method: lora}
recipes:
  paper:
    lora: {rank: 8, alpha: 32, dropout: 0.05, modules: [q, v]}
