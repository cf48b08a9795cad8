description: Whether a proof uses the gold proof's context sentences.
citation: "Dalvi et al. 2021, Explaining Answers with Entailment Trees"
implementation: leaves
