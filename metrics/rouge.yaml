description: ROUGE-1, ROUGE-2 and ROUGE-L F1 with stemming, as the NumHG organisers and as YNU-HPCC compute them.
citation: "Lin 2004, ROUGE: A Package for Automatic Evaluation of Summaries"
implementation: rouge
names:
  rouge1: ROUGE-1
  rouge2: ROUGE-2
  rougeL: ROUGE-L
  rouge1_paper: ROUGE-1 (YNU-HPCC)
  rouge2_paper: ROUGE-2 (YNU-HPCC)
  rougeL_paper: ROUGE-L (YNU-HPCC)
