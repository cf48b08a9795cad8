extends: _qnli
description: Inference about quantities in RedditNLI, from economic headlines.
data:
  splits:
    test:
      path: quantitative101/QNLI/RedditNLI.json
      fingerprint: 247df4112c83dc38a332dee27313ea16
      hub:
        repository: NLPFin/Quantitative101
        revision: ed1c0822c0deed90a44f9ee8fc20541c118902d7
        file: QNLI/RedditNLI.json
