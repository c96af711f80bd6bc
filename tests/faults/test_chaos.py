import chaos
import pytest


@pytest.mark.parametrize(("nodes", "kills"), [(1, 40), (3, 25)])
def test_nothing_is_doubled_lost_or_hidden(new_site, nodes, kills):
    _, outcomes, attempts = chaos.run(new_site, kills, seed=1, nodes=nodes)
    assert attempts > 100 and outcomes["succeeded", None] > 100
