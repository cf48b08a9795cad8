description: MoverScore on unigrams with DistilBERT, as the NumHG organisers compute it.
citation: "Zhao et al. 2019, MoverScore: Text Generation Evaluating with Contextualized Embeddings and Earth Mover Distance"
implementation: moverscore
parameters:
  model: distilbert/distilbert-base-uncased@12040accade4e8a0f71eabdb258fecc2e7e948be
names:
  moverscore: MoverScore
