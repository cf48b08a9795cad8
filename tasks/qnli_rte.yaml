extends: _qnli
description: Inference about quantities in RTE-QUANT, from the RTE challenges.
data:
  splits:
    test:
      path: quantitative101/QNLI/RTE_Quant.json
      fingerprint: 4c81e548bfd98717e986ab10d280d891
      hub:
        repository: NLPFin/Quantitative101
        revision: ed1c0822c0deed90a44f9ee8fc20541c118902d7
        file: QNLI/RTE_Quant.json
