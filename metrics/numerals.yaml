description: Whether a headline has the right numeral, by the organisers' rule and by the looser YNU-HPCC rule.
citation: "Huang et al. 2024, NumHG: A Dataset for Number-Focused Headline Generation"
implementation: numerals
