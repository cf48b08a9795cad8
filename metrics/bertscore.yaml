description: BERTScore with roberta-large, no IDF, rescaled, as the NumHG organisers compute it.
citation: "Zhang et al. 2020, BERTScore: Evaluating Text Generation with BERT"
implementation: bertscore
parameters:
  model: FacebookAI/roberta-large@722cf37b1afa9454edce342e7895e588b6ff1d59
  layer: 17
  baseline: [0.83150584, 0.8314941, 0.83122575]
names:
  bertscore_precision: BERTScore P
  bertscore_recall: BERTScore R
  bertscore_f1: BERTScore F1
