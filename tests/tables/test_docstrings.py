import doctest

import pytest

from centroidal.tables import fit, model
from centroidal.tables.report import profiles


@pytest.mark.parametrize("module", [fit, model, profiles])
def test_the_examples_run(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed
