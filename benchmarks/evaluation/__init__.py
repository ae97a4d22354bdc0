"""The evaluation of Zafar et al., "From Parity to Preference-based Notions of Fairness in Classification"."""
