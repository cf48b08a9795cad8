description: ROUGE-1, ROUGE-2 and ROUGE-L F1 with stemming, as the NumHG organisers and as YNU-HPCC compute them.
citation: "Lin 2004, ROUGE: A Package for Automatic Evaluation of Summaries"
implementation: rouge
