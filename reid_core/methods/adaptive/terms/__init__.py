"""The terms of the log-odds that two rows are one person. They add up."""

from reid_core.methods.adaptive.terms.base import Term
from reid_core.methods.adaptive.terms.verdict import EarlierVerdict

FURTHER_TERMS: tuple[type[Term], ...] = (
    EarlierVerdict,
    # A new term goes here.
)
"""The terms besides looks and transit times, which the method names since they find its pairs."""
