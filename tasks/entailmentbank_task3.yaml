extends: _entailmentbank
description: Build the entailment tree of a hypothesis from 25 facts retrieved from WorldTree.
data:
  splits:
    train:
      path: entailmentbank/task_3/train.jsonl
      fingerprint: dd5cf70068623060d22184e48c10e22d
      url: https://raw.githubusercontent.com/allenai/entailment_bank/daac2fdb7ab52ec3ef8f2953f59288c1edd7c2f0/data/processed_data/slots/task_3-slots/train.jsonl
      git_blob: 72ea56fdde1cc5effe129ca30aafec5db517abc9
    dev:
      path: entailmentbank/task_3/dev.jsonl
      fingerprint: e11514b2866c20bdc99168d939ce7a63
      url: https://raw.githubusercontent.com/allenai/entailment_bank/daac2fdb7ab52ec3ef8f2953f59288c1edd7c2f0/data/processed_data/slots/task_3-slots/dev.jsonl
      git_blob: 09e16ce078cb950a1075e03ad2c3eec733475ad1
    test:
      path: entailmentbank/task_3/test.jsonl
      fingerprint: 24ebdc062bbaf5df29b774ab162debc2
      url: https://raw.githubusercontent.com/allenai/entailment_bank/daac2fdb7ab52ec3ef8f2953f59288c1edd7c2f0/data/processed_data/slots/task_3-slots/test.jsonl
      git_blob: 5728889ab9914d2f0f6db7cc77c3b4ef763e1126
    sample: samples/entailmentbank_task3.jsonl
    sample_train: samples/entailmentbank_task3_train.jsonl
  join:
    task: entailmentbank_task1
    fields: {proof: proof, intermediates: intermediates, gold_context: context}
prompt:
  demonstrations:
    # A gold proof names Task 1's sentences, not the retrieved ones.
    template: |-
      Hypothesis: {{ hypothesis }}
      {% for id, sentence in gold_context.items() %}
      {{ id }}: {{ sentence }}
      {% endfor %}
      Proof:
perturbations:
  renumber_sentences: {proof: null}
variants:
  plain:
    prompt:
      demonstrations:
        template: >-
          $hypothesis$ = {{ hypothesis }} ;
          $context$ ={% for id, sentence in gold_context.items() %} {{ id }}: {{ sentence }}{% endfor %}
