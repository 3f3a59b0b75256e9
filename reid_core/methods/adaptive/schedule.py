"""The rounds of a fit. Before each round but the first, every term learns from the last one."""

from typing import NamedTuple


class RoundPlan(NamedTuple):
    """What sets one round apart.

    Attributes
    ----------
    assumes_matches : join the likeliest pairs even if looks alone show no sign of any match, so
        that the other terms have something to learn from.
    cautious : join only what is likelier than not, since the routes and the camera maps are still
        to be learned, and wrong merges would mislead them for good.
    aligns_cameras : learn the camera maps first.
    searches_routes : first look for further candidates on the routes that people take.
    may_stop : end the fit here if hardly any row changed its identity.
    """

    assumes_matches: bool = False
    cautious: bool = False
    aligns_cameras: bool = False
    searches_routes: bool = False
    may_stop: bool = False


SCHEDULE = (
    RoundPlan(assumes_matches=True, cautious=True),
    RoundPlan(cautious=True),
    RoundPlan(aligns_cameras=True, searches_routes=True, may_stop=True),
    RoundPlan(aligns_cameras=True),
)
