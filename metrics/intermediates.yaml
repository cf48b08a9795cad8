description: Whether a proof's conclusions say what the aligned gold ones say, judged by BLEURT; and Overall.
citation: "Dalvi et al. 2021, Explaining Answers with Entailment Trees; Sellam et al. 2020, BLEURT"
implementation: intermediates
parameters:
  model: Elron/bleurt-large-512
  threshold: 0.28
