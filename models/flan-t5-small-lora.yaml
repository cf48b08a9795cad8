extends: flan-t5-small
description: Flan-T5-Small with a LoRA adapter trained on the task.
tuning: {method: lora}
recipes:
  paper:
    lora: {rank: 8, alpha: 32, dropout: 0.05, modules: [q, v]}
