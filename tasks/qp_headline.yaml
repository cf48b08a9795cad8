extends: _qp
description: Predict the magnitude of the number hidden in an article headline.
data:
  splits:
    train:
      path: quantitative101/QP/Numeracy600K_headline_train.json
      hub:
        <<: &pin {repository: NLPFin/Quantitative101, revision: ed1c0822c0deed90a44f9ee8fc20541c118902d7}
        file: QP/Numeracy600K_headline_train.json
    dev:
      path: quantitative101/QP/Numeracy600K_headline_dev.json
      hub:
        <<: *pin
        file: QP/Numeracy600K_headline_dev.json
    test:
      path: quantitative101/QP/Numeracy600K_headline_test.json
      hub:
        <<: *pin
        file: QP/Numeracy600K_headline_test.json
  # `title` and `number` hold the answer, so they are not fields.
  fields: {text: masked, text_digits: title_char, magnitude: magnitude}
