extends: flan-t5-small-lora
description: Flan-T5-Small in 8 bits, with a LoRA adapter trained on the task.
quantization: int8
