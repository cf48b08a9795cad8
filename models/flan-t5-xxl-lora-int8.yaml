extends: flan-t5-xxl-lora
description: Flan-T5-XXL in 8 bits, with a LoRA adapter trained on the task.
quantization: int8
