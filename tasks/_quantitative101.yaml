citation: Chen et al. 2023, Improving Numeracy by Input Reframing and Quantitative Pre-Finetuning Task
data:
  licence: CC BY-NC 4.0
generation: {max_new_tokens: 25}
metrics: [f1]
main_metric: micro_f1
slices:
  label: "{{ gold }}"
recipes:
  default: {epochs: 5, select: exact}
defaults_for:
  chat:
    generation: {max_new_tokens: 256}
variant: instruction
