"""What a lemma says, and the problems that its truth comes down to."""
