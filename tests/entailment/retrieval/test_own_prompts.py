"""A sentence-transformers model is run with the prompts that it ships."""

import numpy as np


def test_queries_and_facts_get_the_models_own_prompts(retrieve, make_encoder, facts, tmp_path):
    from sentence_transformers import SentenceTransformer

    plain = make_encoder(tmp_path / "plain")
    prompts = {"query": "steel spoon ", "document": "green plant "}
    model = SentenceTransformer(plain, prompts=prompts, default_prompt_name="query", device="cpu")
    model.save(str(tmp_path / "prompted"), create_model_card=False)
    found = retrieve("all-MiniLM-L6-v2", f"encoder={tmp_path / 'prompted'}", "facts=5")
    vectors = model.encode_document(facts, normalize_embeddings=True)
    for query, retrieved in found.items():
        assert retrieved == [facts[row] for row in np.argsort(-vectors @ model.encode_query(query))[:5]]
    assert found != retrieve("all-MiniLM-L6-v2", f"encoder={plain}", "facts=5")
