"""The named models: their arrays, how they are built from the facts, and their live NDCG."""
