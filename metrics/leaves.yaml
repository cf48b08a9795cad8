description: Whether a proof uses the gold proof's context sentences.
citation: "Dalvi et al. 2021, Explaining Answers with Entailment Trees"
implementation: leaves
names:
  leaves_f1: Leaves F1
  leaves_all_correct: Leaves AllCorrect
