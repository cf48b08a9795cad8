description: BERTScore with roberta-base. Three times as fast; not comparable with published NumHG figures.
citation: "Zhang et al. 2020, BERTScore: Evaluating Text Generation with BERT"
implementation: bertscore
parameters:
  model: FacebookAI/roberta-base@e2da8e2f811d1448a5b465c236feacd80ffbac7b
  layer: 10
  baseline: [0.8146725, 0.8146619, 0.814463]
  prefix: bertscore_base
names:
  bertscore_base_precision: BERTScore P (base)
  bertscore_base_recall: BERTScore R (base)
  bertscore_base_f1: BERTScore F1 (base)
