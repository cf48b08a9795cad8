extends: _entailmentbank
description: Build the entailment tree of a hypothesis from exactly the sentences that it needs.
data:
  splits:
    train:
      path: entailmentbank/task_1/train.jsonl
      fingerprint: b95fe0e7bbc1b6076b07dbd3d4b0f2fc
      url: https://raw.githubusercontent.com/allenai/entailment_bank/daac2fdb7ab52ec3ef8f2953f59288c1edd7c2f0/data/public_dataset/entailment_trees_emnlp2021_data_v2/dataset/task_1/train.jsonl
      git_blob: 82335c340bac391c83015aef522e56ef40d6f263
    dev:
      path: entailmentbank/task_1/dev.jsonl
      fingerprint: ae82576b3914e8ced2d665a47ee81f4b
      url: https://raw.githubusercontent.com/allenai/entailment_bank/daac2fdb7ab52ec3ef8f2953f59288c1edd7c2f0/data/public_dataset/entailment_trees_emnlp2021_data_v2/dataset/task_1/dev.jsonl
      git_blob: d4a519c581b7d7737b75c0ceaa70c8365feb1233
    test:
      path: entailmentbank/task_1/test.jsonl
      fingerprint: 2caa5b9dc4341369596a8a8188f93826
      url: https://raw.githubusercontent.com/allenai/entailment_bank/daac2fdb7ab52ec3ef8f2953f59288c1edd7c2f0/data/public_dataset/entailment_trees_emnlp2021_data_v2/dataset/task_1/test.jsonl
      git_blob: a0c64843ae49f789d74758bf143dcccf8dcf8ba5
    sample: samples/entailmentbank_task1.jsonl
    sample_train: samples/entailmentbank_task1_train.jsonl
  fields: {proof: proof, intermediates: meta.intermediate_conclusions}
perturbations:
  renumber_sentences: {}
