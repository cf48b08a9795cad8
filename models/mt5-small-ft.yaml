extends: mt5-small
description: mT5-Small with all weights fine-tuned on the task.
tuning: {method: full}
