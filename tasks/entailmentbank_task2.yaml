extends: _entailmentbank
description: Build the entailment tree of a hypothesis from 25 sentences, most of them distractors.
data:
  splits:
    train:
      path: entailmentbank/task_2/train.jsonl
      fingerprint: 7097e3be7b303feeff7afd59e05b5b2e
      url: https://raw.githubusercontent.com/allenai/entailment_bank/daac2fdb7ab52ec3ef8f2953f59288c1edd7c2f0/data/public_dataset/entailment_trees_emnlp2021_data_v2/dataset/task_2/train.jsonl
      git_blob: c508dea8c9256e7dfa78ce4c100177a815734839
    dev:
      path: entailmentbank/task_2/dev.jsonl
      fingerprint: 044bfc9027d3dd5f45aba5b2177608ad
      url: https://raw.githubusercontent.com/allenai/entailment_bank/daac2fdb7ab52ec3ef8f2953f59288c1edd7c2f0/data/public_dataset/entailment_trees_emnlp2021_data_v2/dataset/task_2/dev.jsonl
      git_blob: fc909f2f155892e863ba0becfa03e243477c88f5
    test:
      path: entailmentbank/task_2/test.jsonl
      fingerprint: 32c24db1ef2a0c9215465bc60224af73
      url: https://raw.githubusercontent.com/allenai/entailment_bank/daac2fdb7ab52ec3ef8f2953f59288c1edd7c2f0/data/public_dataset/entailment_trees_emnlp2021_data_v2/dataset/task_2/test.jsonl
      git_blob: f400415f8d5158882bf491351141b3372f8f90c1
    sample: samples/entailmentbank_task2.jsonl
    sample_train: samples/entailmentbank_task2_train.jsonl
  fields: {proof: proof, intermediates: meta.intermediate_conclusions}
perturbations:
  renumber_sentences: {}
