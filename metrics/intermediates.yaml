description: Whether a proof's conclusions say what the aligned gold ones say, judged by BLEURT; and Overall.
citation: "Dalvi et al. 2021, Explaining Answers with Entailment Trees; Sellam et al. 2020, BLEURT"
implementation: intermediates
parameters:
  model: Elron/bleurt-large-512@00397b0917e464c5ca1a45db156d0b836cd65e97
  threshold: 0.28
names:
  intermediates_f1: Intermediates F1
  intermediates_all_correct: Intermediates AllCorrect
  overall_all_correct: Overall AllCorrect
