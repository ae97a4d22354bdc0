import tomllib

import pytest

import faircert
from faircert.repairs import repair


@pytest.fixture
def repaired(tmp_path):
    """Repair a model by one method and save it. The saved model must be proved, with a certificate that verifies."""

    def run(model, method, **options):
        found = repair(model, method, **options)
        assert method in found.repairs, found.refusals
        path = found.repairs[method].save(tmp_path / "out")
        result = faircert.check(path)
        assert result.verdict == "proved"
        assert faircert.verify(path, result.certificate).verdict == "proved"
        return found.repairs[method], tomllib.loads(path.read_text(encoding="utf-8"), parse_float=str)

    return run
