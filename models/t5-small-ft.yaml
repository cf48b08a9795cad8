extends: t5-small
description: T5-Small with all weights fine-tuned on the task.
tuning: {method: full}
