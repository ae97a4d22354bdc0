"""Training for preferred treatment, beside the ramp formulation solved by `dccp`.

`dccp` is under the GPL and is no dependency of faircert: `pip install dccp` to run this suite. The answers agree if
faircert's rules meet the real constraint on the training split, and their test accuracy is at most 0.01 lower.
"""

from functools import partial

import cvxpy
import dccp
import numpy as np

import faircert
from benchmarks.evaluation import datasets
from benchmarks.harness import Row, in_process
from faircert.learn import PreferenceClassifier

_REGULARIZATION = 1e-3
# All of COMPAS, and a sample of Adult: on the whole of it `dccp` runs for over five minutes.
_MOST_ROWS = 4000
# On Adult, Clarabel stalls just short of its tolerance, which `dccp` would otherwise take for a failure.
_SOLVER = {"solver": cvxpy.CLARABEL, "accept_unknown": True}


def run(settings):
    for name in ("COMPAS", "Adult"):
        train, test = datasets.read(name, settings.data_file).split(0)
        train = train.first(500 if settings.quick else _MOST_ROWS)
        ours, theirs = in_process(partial(_with_faircert, train), repeats=3), in_process(partial(_with_dccp, train))
        our_accuracy = ours.value.score(test.features, test.labels, sensitive_features=test.groups)
        their_accuracy = _accuracy(theirs.value, test)
        proved = _verdict(ours.value, train) == "proved"
        work = f"Preferred-treatment training on {name}, {len(train.labels):,} rows (accuracy {our_accuracy:.3f})"
        baseline = (
            f"`dccp` (accuracy {their_accuracy:.3f}, constraint {'met' if _is_met(theirs.value, train) else 'broken'})"
        )
        yield Row(work, ours, baseline, theirs, agree=proved and our_accuracy >= their_accuracy - 0.01, at_least=10)


def _with_faircert(train):
    classifier = PreferenceClassifier("treatment", regularization=_REGULARIZATION)
    return classifier.fit(train.features, train.labels, sensitive_features=train.groups)


def _verdict(classifier, sample):
    return faircert.check(classifier.to_model(sample.features, sensitive_features=sample.groups)).verdict


def _with_dccp(train):
    """One run from the rules that are best with no constraints, which spares `dccp` its random starts."""
    blocks = _blocks(train)
    rules = [cvxpy.Variable(train.features.shape[1] + 1) for _ in blocks]
    objective, constraints = 0, []
    for (design, labels), own in zip(blocks, rules, strict=True):
        losses = cvxpy.logistic(-cvxpy.multiply(2 * labels - 1, design @ own))
        objective += cvxpy.sum(losses) / len(train.labels) + _REGULARIZATION * cvxpy.sum_squares(own[:-1])
        ramps = {rule.id: cvxpy.sum(cvxpy.pos(design @ rule)) / len(labels) for rule in rules}
        constraints += [ramps[own.id] >= ramps[other.id] for other in rules if other is not own]
    cvxpy.Problem(cvxpy.Minimize(objective)).solve(**_SOLVER)
    dccp.dccp(cvxpy.Problem(cvxpy.Minimize(objective), constraints), tau_ini=1, seed=0, **_SOLVER)
    return np.array([rule.value for rule in rules])


def _blocks(sample):
    design = np.column_stack([sample.features, np.ones(len(sample.labels))])
    return [
        (design[sample.groups == group], sample.labels[sample.groups == group]) for group in np.unique(sample.groups)
    ]


def _accuracy(rules, sample):
    right = [(design @ rule > 0) == labels for (design, labels), rule in zip(_blocks(sample), rules, strict=True)]
    return np.concatenate(right).mean()


def _is_met(rules, sample):
    counts = np.array([(design @ rules.T > 0).sum(axis=0) for design, _ in _blocks(sample)])
    return (np.diag(counts) == counts.max(axis=1)).all()
