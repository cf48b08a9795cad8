description: The YNU-HPCC rules for NQuAD, which read only an output's first character and its last piece.
citation: "YNU-HPCC at SemEval-2024 Task 7"
implementation: nquad_paper
names:
  option_accuracy_paper: Option accuracy (YNU-HPCC)
  numeral_accuracy_paper: Numeral accuracy (YNU-HPCC)
