"""Train each variant on each split, and measure it on the part that it did not see."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from faircert import InputError
from faircert.learn import PreferenceClassifier

VARIANTS = {
    "none": "Unconstrained",
    "parity": "Parity",
    "treatment": "Preferred treatment",
    "impact": "Preferred impact",
    "both": "Both",
}
BASELINES = ("none", "parity")


def trials(sample, splits, margins):
    """One row for each split, criterion and margin. Where no rules keep the margin, there is no row."""
    rows = []
    for seed in range(splits):
        train, test = sample.split(seed)
        fitted = {}
        for criterion in VARIANTS:
            for margin in [0] if criterion in BASELINES else margins:
                classifier = PreferenceClassifier(criterion, margin=margin)
                try:
                    fitted[criterion, margin] = classifier.fit(
                        train.features, train.labels, sensitive_features=train.groups
                    )
                except InputError:
                    continue
        parity = _measure(fitted["parity", 0], test)
        for (criterion, margin), classifier in fitted.items():
            found = _measure(classifier, test)
            rows.append({"criterion": criterion, "margin": margin, **found, **_verdicts(found, parity)})
    return pd.DataFrame(rows)


def _measure(classifier, test):
    """The accuracy, and each group's benefit under its own rule and under the other group's."""
    benefits = classifier.benefits(test.features, sensitive_features=test.groups)
    (own_0, other_0), (other_1, own_1) = (map(float, row.values()) for row in benefits.values())
    accuracy = classifier.score(test.features, test.labels, sensitive_features=test.groups)
    return {"accuracy": accuracy, "own_0": own_0, "other_0": other_0, "own_1": own_1, "other_1": other_1}


def _verdicts(found, parity):
    return {
        "treatment": all(found[f"own_{group}"] >= found[f"other_{group}"] for group in (0, 1)),
        "impact": all(found[f"own_{group}"] >= parity[f"own_{group}"] for group in (0, 1)),
        "beat_parity": found["accuracy"] > parity["accuracy"],
    }


def one_rule_accuracy(sample, splits):
    """Of a plain logistic regression that ignores the groups, and so meets preferred treatment on any data."""
    pairs = map(sample.split, range(splits))
    return np.mean([LogisticRegression().fit(a.features, a.labels).score(b.features, b.labels) for a, b in pairs])
