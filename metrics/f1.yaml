description: Micro-F1, and macro-F1 over the labels that occur in the gold or the predictions.
citation: "Chen et al. 2023, Improving Numeracy by Input Reframing and Quantitative Pre-Finetuning Task"
implementation: f1
names:
  micro_f1: Micro-F1
  macro_f1: Macro-F1
