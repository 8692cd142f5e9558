"""Fixed effects: each column less its projection on the levels' dummies.

Least squares on those columns gives the slopes and residuals of the fit with the dummies (Frisch and Waugh, 1933).
"""

from .projection import Absorbed, absorb_effects
