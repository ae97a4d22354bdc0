import tomllib
from fractions import Fraction as F

import jsonschema
import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import ROOT

import faircert
from faircert.testing import assert_proved

COLUMNS = {"id": ["ann", "bob"], "merit": [0.1, 0.4]}


def colleges(people):
    model = faircert.Model(people, title="Two colleges")
    merit = model.metric("merit", columns={"merit": 1})
    north = model.classifier("north", scores=np.array([0.1, 0.4]))
    south = model.classifier("south", metric=merit, min=F(1, 3), max=0.9)
    model.claim("alone", north, metric=merit)
    model.claim("mixed", ~(north | south) & north | south, metric=merit, stretch=0.5)
    return model


@pytest.mark.parametrize(
    "people", [pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS), COLUMNS, pd.DataFrame(COLUMNS).to_dict("records")]
)
def test_a_model_built_in_code_saves_to_the_same_model(people, tmp_path):
    model = colleges(people)
    result = faircert.check(model)
    assert (result.claims["alone"].verdict, result.claims["mixed"].excess) == ("proved", F(3, 20))
    model.save(tmp_path / "saved.toml")
    assert faircert.verify(tmp_path / "saved.toml", result.certificate).to_dict() == result.to_dict()


def test_a_loaded_model_can_be_extended_and_saved_elsewhere(tmp_path):
    model = faircert.load(faircert.init("applicants", tmp_path / "first"))
    model.claim("both", "north and south", metric="merit", tolerance="0.12345678901234567890123")
    (tmp_path / "second").mkdir()
    model.save(tmp_path / "second" / "copy.toml")
    assert faircert.check(tmp_path / "second" / "copy.toml").certificate == faircert.check(model).certificate


def test_results_and_outcomes_refuse_bool():
    result = faircert.check(colleges(COLUMNS))
    for value in (result, result.claims["alone"], faircert.Expression("north")):
        with pytest.raises(TypeError):
            bool(value)


def test_scores_may_be_a_list_but_not_a_matrix():
    model = colleges(COLUMNS)
    model.claim("listed", model.classifier("east", scores=[0, F(1, 3)]), metric="merit")
    assert faircert.check(model).claims["listed"].excess == F(1, 30)
    with pytest.raises(faircert.InputError, match="predict_proba"):
        model.classifier("west", scores=np.eye(2))


def test_a_misspelt_keyword_is_an_input_error():
    model = colleges(COLUMNS)
    model.classifier("east", metric="merit", strech=2)
    with pytest.raises(faircert.InputError, match="'stretch'"):
        faircert.check(model)


def test_the_assertion_helper_shows_the_counterexample():
    assert assert_proved(ROOT / "models" / "colleges-with-floors.toml").verdict == "proved"
    with pytest.raises(AssertionError, match="first outgrows"):
        assert_proved(ROOT / "models" / "two-colleges.toml")


def test_the_schema_takes_every_starter_and_no_typo():
    jsonschema.Draft202012Validator.check_schema(schema := faircert.json_schema())
    validator = jsonschema.Draft202012Validator(schema)
    for path in (ROOT / "models").glob("*.toml"):
        document = tomllib.loads(path.read_text("utf-8"))
        validator.validate(document)
        next(iter(document["claims"].values()))["strech"] = 2
        with pytest.raises(jsonschema.ValidationError):
            validator.validate(document)


def test_every_public_name_exists():
    assert all(getattr(faircert, name) is not None for name in faircert.__all__)


def test_a_saved_person_may_be_called_total(tmp_path):
    model = faircert.Model({"id": ["ann", "bob", "Total"], "x": [0.1, 0.2, 0.3]})
    model.claim("c", model.classifier("a", scores="x"), metric=model.metric("m", columns={"x": 1}))
    model.save(tmp_path / "saved.toml")
    assert faircert.verify(tmp_path / "saved.toml", faircert.check(model).certificate).verdict == "proved"
