extends: flan-t5-base
description: Flan-T5-Base with all weights fine-tuned on the task.
tuning: {method: full}
