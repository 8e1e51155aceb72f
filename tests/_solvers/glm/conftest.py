import pytest

from pnml._solvers.glm import solver
from pnml._solvers.glm.backends.cpu import CpuBackend


@pytest.fixture
def only_routes(monkeypatch):
    """Leaves the solver only the routes of the given kinds, and Newton's if asked."""
    every_route = CpuBackend._routes

    def keep(*kinds, newton=False):
        def routes(backend):
            return [route for route in every_route(backend) if isinstance(route, kinds)]

        monkeypatch.setattr(CpuBackend, "_routes", routes)
        if not newton:
            monkeypatch.setattr(solver, "settle_by_newton", lambda *_: None)

    return keep
