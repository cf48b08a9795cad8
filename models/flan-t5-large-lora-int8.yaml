extends: flan-t5-large-lora
description: Flan-T5-Large in 8 bits, with a LoRA adapter trained on the task.
quantization: int8
