description: Whether a headline has the right numeral, by the organisers' rule and by the looser YNU-HPCC rule.
citation: "Huang et al. 2024, NumHG: A Dataset for Number-Focused Headline Generation"
implementation: numerals
names:
  numeral_accuracy: Numeral accuracy
  numeral_accuracy_copy: Copied numerals
  numeral_accuracy_reasoning: Reasoned numerals
  numeral_accuracy_paper: Numeral accuracy (YNU-HPCC)
  numeral_accuracy_copy_paper: Copied numerals (YNU-HPCC)
  numeral_accuracy_reasoning_paper: Reasoned numerals (YNU-HPCC)
