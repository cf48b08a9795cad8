kind: step_scorer
description: Small networks that score the steps of a proof, from shared words and tree-retriever's encoders.
recipes:
  default: {epochs: 8, learning_rate: 4.0e-3, batch_size: 32, weight_decay: 0.1, held_out: 0}
