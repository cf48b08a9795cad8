extends: flan-t5-small
description: Flan-T5-Small with all weights fine-tuned on the task.
tuning: {method: full}
