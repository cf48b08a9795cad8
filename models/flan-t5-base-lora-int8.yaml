extends: flan-t5-base-lora
description: Flan-T5-Base in 8 bits, with a LoRA adapter trained on the task.
quantization: int8
