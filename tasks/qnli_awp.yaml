extends: _qnli
description: Inference about quantities in AWP-NLI, from arithmetic word problems.
data:
  splits:
    test:
      path: quantitative101/QNLI/AWPNLI.json
      fingerprint: c3392d0f96c21ae53d645d0b7342a7c5
      hub:
        repository: NLPFin/Quantitative101
        revision: ed1c0822c0deed90a44f9ee8fc20541c118902d7
        file: QNLI/AWPNLI.json
