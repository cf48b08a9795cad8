extends: flan-t5-xxl
description: Flan-T5-XXL with a LoRA adapter trained on the task.
tuning: {method: lora}
recipes:
  default:
    learning_rate: 3e-4
    gradient_checkpointing: true
  paper:
    lora: {rank: 8, alpha: 32, dropout: 0.05, modules: [q, v]}
    gradient_checkpointing: true
