"""A perturbed run scores the weights that the plain run does."""

SAMPLE = "--split", "sample"


def test_a_perturbed_run_uses_the_trained_weights(train, evaluate):
    train("t5-lora", *SAMPLE, task="qqa", max_steps=1)
    short = *SAMPLE, "--set", "generation.max_new_tokens=2"
    plain, swapped = (
        evaluate("t5-lora", *short, *more, task="qqa") for more in ([], ["--perturb", "swap_options"])
    )
    assert swapped["perturbation"]["changed_rows"] == 6 and "perturbation" not in plain
    assert swapped["training"] == plain["training"] != [] and swapped["model"] == plain["model"]
