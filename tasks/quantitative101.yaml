description: All eight Quantitative-101 tasks, and their overall score.
citation: Chen et al. 2023, Improving Numeracy by Input Reframing and Quantitative Pre-Finetuning Task
tasks: [qp_comment, qp_headline, qnli_rte, qnli_awp, qnli_news, qnli_reddit, qnli_stress, qqa]
