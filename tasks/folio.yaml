description: Decide by first-order logic whether a conclusion is true, false or uncertain, given the premises.
citation: Han et al. 2022, FOLIO, arXiv:2209.00840
data:
  licence: CC BY-SA 4.0
  default_split: dev
  splits:
    train:
      path: folio/folio-train.jsonl
      fingerprint: 8551735a92f646b8b56746d82ed1af26
      url: https://raw.githubusercontent.com/Yale-LILY/FOLIO/5d7bb84c7edab3fb358e057d2807f19cf5cf5e2d/data/v0.0/folio-train.jsonl
      git_blob: 6b199ee52af24a6e74fda22f87760a8647c9dbbd
    dev:
      path: folio/folio-validation.jsonl
      fingerprint: 98273f9875b25c82dcfc92f16a2fbfa8
      url: https://raw.githubusercontent.com/Yale-LILY/FOLIO/5d7bb84c7edab3fb358e057d2807f19cf5cf5e2d/data/v0.0/folio-validation.jsonl
      git_blob: 06244bd10b37eac73cba7aca6c336e96011ace58
    sample: samples/folio.jsonl
    sample_train: samples/folio_train.jsonl
  fields: {premises: premises, conclusion: conclusion, label: label}
  identity: [premises, conclusion]
prompt:
  instruction: Judge the conclusion from the premises alone. It is Uncertain if they neither prove nor refute it.
  template: |-
    Premises: {{ premises | join(' ') | squeeze }}
    Conclusion: {{ conclusion | trim }}
    Is the conclusion True, False or Uncertain?
    Answer:
  demonstrations:
    rows:
      - premises: [No reptile has fur., All geckos are reptiles., Pip is a gecko.]
        conclusion: Pip has fur.
        label: "False"
      - premises: [Everyone in the choir reads music., Jonas reads music.]
        conclusion: Jonas is in the choir.
        label: Uncertain
      - premises: [The parcel went by air or by sea., Whatever goes by air arrives in a week., The parcel did not arrive in a week.]
        conclusion: The parcel went by sea.
        label: "True"
answer:
  # The training file writes Unknown for Uncertain.
  gold: "{{ label | replace('Unknown', 'Uncertain') }}"
  labels: ["True", "False", Uncertain]
generation: {max_new_tokens: 16}
metrics: [accuracy, f1]
main_metric: accuracy
slices:
  label: "{{ gold }}"
recipes:
  default: {epochs: 5, select: exact}
defaults_for:
  chat:
    prompt:
      answer_format: "Reply with only one of: True, False, Uncertain."
    generation: {max_new_tokens: 256}
variant: instruction
variants:
  instruction: {}
  demonstrations:
    prompt: {demonstrations: {k: 3}}
  cot:
    prompt:
      template: |-
        Premises: {{ premises | join(' ') | squeeze }}
        Conclusion: {{ conclusion | trim }}
      answer_format: Reason step by step. End with "The answer is" and True, False or Uncertain.
      target: The answer is {{ gold }}
    answer: {marker: The answer is}
    generation: {max_new_tokens: 1024}
