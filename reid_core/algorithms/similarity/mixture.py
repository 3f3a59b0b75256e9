"""The model of a site's scores: a skewed bell of strangers, and a normal one of matches."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, ndtr, softmax

from reid_core._support.types import Array

# The strangers' bell is Johnson's SU with this asymmetry, which suited every labelled site.
_ASYMMETRY = 0.75
# However alike the matches so far, the next one may differ as much as the simulator's do.
_LEAST_WIDTH = 0.1


class Mixture(NamedTuple):
    """The two bells, or a figure for each of their parameters. Scores are in units of cosine.

    Attributes
    ----------
    centre, log_scale, skew : the strangers' median, the log of their spread, and their tail.
    log_separation, log_width : how far above them the matches lie, and their deviation.
    log_odds : that a random pair is a match.
    """

    centre: float
    log_scale: float
    skew: float
    log_separation: float
    log_width: float
    log_odds: float

    def deviations(self, score: Array) -> Array:
        """Scores on a scale where the strangers' are standard normal."""
        skew, plain = abs(self.skew) + 1e-4, (score - self.centre) / np.exp(self.log_scale)
        bent = np.arcsinh(skew * plain + _ASYMMETRY) - np.arcsinh(_ASYMMETRY)
        return np.asarray(bent * np.hypot(1, _ASYMMETRY) / skew)

    def match_deviations(self, score: Array) -> Array:
        """Scores on a scale where the matches' are standard normal."""
        mean = self.centre + np.exp(self.log_separation)
        return np.asarray((score - mean) / np.exp(self.log_width))

    def shares(self, edges: Array) -> tuple[Array, Array]:
        """The shares of all pairs that are strangers, and matches, below, between and above."""
        strangers = -np.diff(ndtr(-self.deviations(edges)), prepend=1, append=0)
        matches = np.diff(ndtr(self.match_deviations(edges)), prepend=0, append=1)
        return strangers * expit(-self.log_odds), matches * expit(self.log_odds)

    def line(self) -> tuple[float, float]:
        """The slope and midpoint of the line that follows the log-odds where they are in doubt."""
        widened = self._replace(log_width=max(self.log_width, np.log(_LEAST_WIDTH)))
        reach = np.exp(self.log_separation) + np.exp(widened.log_width)
        score = self.centre + np.linspace(0, reach, 256)
        deviations = self.deviations(score)
        strangers = np.log(np.gradient(deviations, score)) - deviations**2 / 2
        matches = -(widened.match_deviations(score) ** 2) / 2 - widened.log_width
        log_odds = self.log_odds + matches - strangers
        doubt = softmax(matches + log_expit(log_odds) + log_expit(-log_odds))
        slope, intercept = np.polyfit(score, log_odds, 1, w=np.sqrt(doubt + 1e-9))
        slope = max(slope, 1.0)
        return float(slope), float(-intercept / slope)
