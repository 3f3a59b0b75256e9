"""Learning from the answers which kind of question is worth asking at a site."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from reid_core.store.corrections import Log

_RECENT = 100  # answers of one doubt; earlier ones were about likelier questions


def answers_shift(log: Log, doubt: str, log_odds: pd.Series) -> float:
    """What to add to the log-odds of one doubt's questions, best first, to fit the recent answers.

    The best open questions stand in for the answered ones, and the shift has a unit normal prior.
    An answer was about one identity's halves if it cut it or confirmed it, and else about two.
    """
    said_same = [
        entry.answer == "same"
        for entry in log.standing
        if entry.answer != "ignore"
        and (doubt == "split") == ((entry.answer == "same") == bool(entry.moves))
    ][-_RECENT:][: len(log_odds)]
    stand_ins = log_odds.to_numpy()[: len(said_same)]

    def slope(shift: float) -> float:
        return float(np.sum(expit(stand_ins + shift)) - sum(said_same) + shift)

    return float(brentq(slope, -_RECENT - 1, _RECENT + 1))
