extends: flan-t5-large
description: Flan-T5-Large with all weights fine-tuned on the task.
tuning: {method: full}
