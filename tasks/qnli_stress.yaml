extends: _qnli
description: Inference about quantities in the synthetic Stress Test.
data:
  splits:
    train:
      path: quantitative101/QNLI/QNLI-Stress Test/QNLI-Stress Test_train.json
      hub:
        <<: &pin {repository: NLPFin/Quantitative101, revision: ed1c0822c0deed90a44f9ee8fc20541c118902d7}
        file: QNLI/QNLI-Stress Test/QNLI-Stress Test_train.json
    dev:
      path: quantitative101/QNLI/QNLI-Stress Test/QNLI-Stress Test_dev.json
      fingerprint: d1d1e4a40fa1961d68f2028c0f31df96
      hub:
        <<: *pin
        file: QNLI/QNLI-Stress Test/QNLI-Stress Test_dev.json
    test:
      path: quantitative101/QNLI/QNLI-Stress Test/QNLI-Stress Test_test.json
      fingerprint: 168ac78610fe6076cce7d9d978692179
      hub:
        <<: *pin
        file: QNLI/QNLI-Stress Test/QNLI-Stress Test_test.json
  folds: null
generation: {max_new_tokens: 25}
defaults_for:
  chat:
    generation: {max_new_tokens: 256}
recipes:
  paper: {epochs: 20, learning_rate: 3e-5, batch_size: 20, dropout: true}
