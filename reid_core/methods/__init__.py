"""The methods: each joins the mathematics to the loop."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reid_core.methods.base import Method

METHODS = {
    "adaptive": "reid_core.methods.adaptive:Adaptive",
    "ccm": "reid_core.methods.ccm:ConsistentMatching",
    "joint-bayesian": "reid_core.methods.joint_bayesian:JointBayesian",
}


def method_named(name: str) -> "type[Method]":
    """Import the method of a name in `METHODS`."""
    method: type[Method] = resolve_name(METHODS[name])
    return method
