extends: _qnli
description: Inference about quantities in NewsNLI, from news articles.
data:
  splits:
    test:
      path: quantitative101/QNLI/NewsNLI.json
      fingerprint: df32667f1ec66fe0797038d83643b0bd
      hub:
        repository: NLPFin/Quantitative101
        revision: ed1c0822c0deed90a44f9ee8fc20541c118902d7
        file: QNLI/NewsNLI.json
