"""The search for proofs of lemmas and for counterexamples. Nothing here is trusted."""
