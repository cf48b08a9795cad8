extends: randeng-t5-77m
description: Randeng-T5-77M with all weights fine-tuned on the task.
tuning: {method: full}
