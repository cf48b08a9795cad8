"""How a candidate fits with the facts that the last round ranked best.

The leaves of a proof cover the hypothesis between them, and are linked by words that it does not have.
"""

import numpy as np
from scipy.special import expit

from toolkit.entailment.retrieval.ranker.candidates import Candidates, log_rank
from toolkit.entailment.retrieval.ranker.index import Array, Space
from toolkit.entailment.retrieval.searches import best_first

_TOP = 32


def set_features(candidates: Candidates, logits: Array, pretrained: Space, tuned: Space) -> Array:
    """The candidates' own features, and those that follow from the last round's `logits`."""
    chances = expit(logits)
    top = best_first(logits)[:_TOP]
    # Candidates by top facts: the chance that the top fact is a leaf, but 0 for the candidate itself.
    others = chances[top] * (np.arange(len(logits))[:, None] != top)
    higher = others * (logits[top] > logits[:, None])
    vectors = [space.facts[candidates.facts] for space in (pretrained, tuned)]
    cosine, tuned_cosine = (each @ each[top].T for each in vectors)
    jaccard, *links = _links(candidates, top)

    features = [logits, log_rank(logits), logits - logits.max(), np.full(len(logits), chances.sum())]
    features += _coverage(candidates, top, others, higher)
    for link in (cosine**2, tuned_cosine**2, cosine**8, jaccard, *links):
        weighted = others * link
        features += [weighted.max(axis=1), weighted.sum(axis=1) / (others.sum(axis=1) + 1e-6)]
    # A near copy of a better fact adds little.
    features += [((higher > 0) * link).max(axis=1) for link in (cosine, jaccard)]
    return np.hstack([candidates.features, np.stack(features, axis=1, dtype=np.float32)])


def _coverage(candidates: Candidates, top: Array, others: Array, higher: Array) -> list[Array]:
    """Which of a candidate's words are accounted for, and which words of the query only it supplies."""
    words, in_query, idf = candidates.words.astype(np.float32), candidates.in_query, candidates.idf
    by_others, by_higher = (-np.expm1(np.log1p(-0.99 * each) @ words[top]) for each in (others, higher))
    explained = np.maximum(by_others, in_query)
    weighted = words * idf
    shared, other = weighted * in_query, weighted * (1 - in_query)
    mass = weighted.sum(axis=1) + 1e-3
    features = [
        (weighted * explained).sum(axis=1) / mass,
        np.where(candidates.words, explained, 1).min(axis=1, initial=1),
        (other * by_others).sum(axis=1) / (other.sum(axis=1) + 1),
        (other * by_others).max(axis=1, initial=0),
        (other * (1 - by_others)).sum(axis=1),
        (weighted * (1 - by_higher)).sum(axis=1) / mass,
        (other * by_higher).sum(axis=1),
    ]
    for supplied in (shared * (1 - by_others), shared * (1 - by_higher)):
        features += [supplied.sum(axis=1), supplied.max(axis=1, initial=0)]
    return features


def _links(candidates: Candidates, top: Array) -> list[Array]:
    """Candidates by top facts: common words, common trees, and bridges by words outside the query."""
    words, uses = candidates.words.astype(np.float32), candidates.uses.astype(np.float32)
    weighted = words * candidates.idf
    shared, other = weighted * candidates.in_query, weighted * (1 - candidates.in_query)
    mass, other_mass, frequency = weighted.sum(axis=1) + 1e-3, other.sum(axis=1) + 1, uses.sum(axis=1) + 1
    common, common_trees = weighted @ words[top].T, uses @ uses[top].T
    bridge = other @ words[top].T
    supplied = shared @ (1 - words[top]).T
    towards, back = bridge / other_mass[:, None] * np.minimum(supplied / 4, 1), bridge / other_mass[top]
    jaccard = common / (mass[:, None] + mass[top] - common)
    return [
        jaccard,
        common_trees / frequency[top],
        common_trees / frequency[:, None],
        towards,
        back,
        towards * back,
    ]
