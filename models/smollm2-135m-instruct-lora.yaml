extends: smollm2-135m-instruct
description: SmolLM2-135M-Instruct with a LoRA adapter trained on the task.
tuning: {method: lora}
