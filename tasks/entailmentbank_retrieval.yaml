extends: entailmentbank_task1
description: Retrieve the leaves of a hypothesis's entailment tree among the 11,941 WorldTree facts.
data:
  splits:
    train: {fingerprint: 2c0b887340705b8b70f86667cfebdccd}
    dev: {fingerprint: c8106ff73b7cfe705dddaa5058899031}
    test: {fingerprint: ec354d65cb6e7a71f1aae58a76e59443}
  fields: {question: question, answer: answer}
prompt: null
answer: {gold: "{{ context.values() | join('\\n') }}", type: facts}
metrics: [recall]
main_metric: recall_at_25
perturbations: null
variant: default
variants: null
defaults_for: null
