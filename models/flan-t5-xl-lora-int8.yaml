extends: flan-t5-xl-lora
description: Flan-T5-XL in 8 bits, with a LoRA adapter trained on the task.
quantization: int8
