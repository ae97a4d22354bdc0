"""Methods that look for proofs and counterexamples. Nothing here is trusted: the checker has the last word."""
