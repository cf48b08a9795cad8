kind: tree_builder
description: >-
  Selects leaves and steps with small networks over tree-retriever's features, keeps the tree with the best
  expected score, and has Flan-T5-Small write its conclusions.
step_scorer: step-scorer
writer: flan-t5-small-writer
leaves:
  entailmentbank_task1: all
  entailmentbank_task3: retrieved
recipes:
  default: {epochs: 6, learning_rate: 4.0e-3, batch_size: 16, weight_decay: 0.1, held_out: 0}
