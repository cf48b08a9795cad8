citation: Dalvi et al. 2021, Explaining Answers with Entailment Trees
data:
  licence: CC BY. The facts are WorldTree V2's.
  fields: {id: id, hypothesis: hypothesis, context: meta.triples}
  identity: [hypothesis]
  corpus:
    path: entailmentbank/worldtree_corpus_sentences_extended.json
    url: https://raw.githubusercontent.com/allenai/entailment_bank/daac2fdb7ab52ec3ef8f2953f59288c1edd7c2f0/data/public_dataset/entailment_trees_emnlp2021_data_v2/supporting_data/worldtree_corpus_sentences_extended.json
    git_blob: 120616a7a7f4b313eb5936ba5e8f84a3c039b18c
  sample_corpus: samples/entailmentbank_corpus.json
prompt:
  instruction: >-
    Prove the hypothesis from the sentences. Write the proof on one line, as steps that end in semicolons.
    A step joins sentences or earlier conclusions with "&", and draws a new conclusion or the hypothesis:
    sent1 & sent3 -> int1: what follows from them; int1 & sent2 -> hypothesis;
  template: |-
    Hypothesis: {{ hypothesis }}
    {% for id, sentence in context.items() %}
    {{ id }}: {{ sentence }}
    {% endfor %}
    Proof:
answer: {gold: "{{ proof }}", type: proof}
generation: {max_new_tokens: 512, stop: ["\nHypothesis:"]}
metrics: [leaves, steps, intermediates, validity]
main_metric: steps_f1
slices:
  steps: "{{ proof.count(' -> ') }}"
recipes:
  default: {}
defaults_for:
  base:
    prompt: {demonstrations: {k: 3}}
    generation: {stop: ["\n\n", "\nHypothesis:"]}
  chat:
    prompt:
      answer_format: Reply with the proof alone.
      demonstrations: {k: 3}
    generation: {max_new_tokens: 1024, stop: []}
variant: instruction
variants:
  instruction: {}
  plain:
    prompt:
      instruction: ""
      template: >-
        $hypothesis$ = {{ hypothesis }} ;
        $context$ ={% for id, sentence in context.items() %} {{ id }}: {{ sentence }}{% endfor %}
  demonstrations:
    prompt: {demonstrations: {k: 3}}
  cot:
    prompt:
      template: |-
        Hypothesis: {{ hypothesis }}
        {% for id, sentence in context.items() %}
        {{ id }}: {{ sentence }}
        {% endfor %}
      answer_format: Work out step by step what follows from which sentences. End with "Proof:" and the proof.
      target: "Proof: {{ gold }}"
      # They would show a proof without any reasoning before it.
      demonstrations: {k: 0}
    answer: {marker: "Proof:"}
    generation: {max_new_tokens: 2048}
    defaults_for:
      base:
        generation: {stop: ["\nHypothesis:"]}
