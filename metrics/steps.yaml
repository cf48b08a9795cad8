description: Whether a proof's steps are the gold steps, once its conclusions are aligned with the gold ones.
citation: "Dalvi et al. 2021, Explaining Answers with Entailment Trees"
implementation: steps
names:
  steps_f1: Steps F1
  steps_all_correct: Steps AllCorrect
