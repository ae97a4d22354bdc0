"""The rules that confirm a lemma. They use exact polynomial arithmetic and nothing else."""
