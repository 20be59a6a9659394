"""How far a track is believed to be on a head, from all that the networks have said of it."""

import math

SURE_SCORE = 0.87  # of the face detector. A shirt's logo can pass 0.8, so under this a second opinion is needed
FAIR_SCORE = 0.55  # a hand seldom scores more
EVEN_SCORE = 0.4  # as likely on a head as on what a lost track lands on
MISSED_SCORE = 0.15
SCORE_GAIN = 0.5  # of the running mean
# Evidence is in rough nats.
PER_SCORE = 4.0
UNBROKEN_SHARE = 0.3  # of a poor look's cost, while the patch stays on a head that was vouched for twice
VOUCHED, DENIED = 3.0, 0.7
LEAST, WAVERING, MOST = -1.5, 2.5, 4.0
MOST_DENIALS = 6  # in a row, which outweigh a single second opinion in its favour
FIRST_RECHECK_S, LONGEST_RECHECK_S = 0.55, 16.0  # between second opinions on a face that is seen, but never surely


class Trust:
    def __init__(self, score: float) -> None:
        self.score = score  # the face detector's running mean
        self.best_score = score
        self.vouches = 0  # one for each second opinion in its favour, and two for each sure look
        self.denials = 0  # second opinions against it, in a row
        self.unbroken = True
        self.asked_s = self._vouched_s = -math.inf
        self._evidence = 0.0

    def look(self, score: float, now_s: float) -> None:
        self.score += SCORE_GAIN * (score - self.score)
        self.best_score = max(self.best_score, score)
        self._add(PER_SCORE * (score - EVEN_SCORE))
        self.unbroken |= score >= FAIR_SCORE
        if score >= SURE_SCORE:
            self._vouch(now_s, 2)

    def second_opinion(self, agrees: bool, now_s: float) -> None:
        self.asked_s = now_s
        if agrees:
            self._vouch(now_s, 1)
        else:
            self.denials += 1
            self._add(-DENIED)

    def recheck(self, now_s: float) -> float:
        """1 or more when a second opinion is due though the face detector is content."""
        period_s = min(FIRST_RECHECK_S * self.vouches**2, LONGEST_RECHECK_S)
        return (now_s - max(self.asked_s, self._vouched_s)) / period_s

    @property
    def believed(self) -> bool:
        """Any network errs now and then, so it takes two good answers."""
        return self.vouches + (self.best_score >= FAIR_SCORE) > 1 and self._evidence > 0

    @property
    def wavering(self) -> bool:
        return self._evidence < WAVERING

    @property
    def mistaken(self) -> bool:
        return self.vouches == 1 and self.denials >= MOST_DENIALS

    def _add(self, nats: float) -> None:
        share = UNBROKEN_SHARE if nats < 0 and self.unbroken and self.vouches > 1 else 1.0
        self._evidence = min(max(self._evidence + share * nats, LEAST), MOST)

    def _vouch(self, now_s: float, worth: int) -> None:
        self.vouches, self.denials, self.unbroken, self._vouched_s = self.vouches + worth, 0, True, now_s
        self._evidence = max(self._evidence, 0.0)
        self._add(VOUCHED)
