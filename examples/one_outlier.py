"""One wrong label's pull on a fitted line, against the most that any error of its size could do."""

import numpy as np

import fastlinreg as flr

random = np.random.default_rng(0)
x = np.append(np.linspace(0, 10, 29), 25)  # the last row is far from the others
X, y = x[:, None], 2 * x + 1 + random.standard_normal(30)

leverage = flr.influence(X, y).leverage
print("Adding 20 to one label moves the slope, which is 2, by:")
for row in (14, 0, 29):
    dy = 20.0 * (np.arange(30) == row)
    found = flr.sensitivity(X, y, dy=dy)
    cooks = flr.influence(X, y + dy).cooks_distance[row]
    print(
        f"  {found.shift[0]:+.3f} at x = {x[row]:4.1f} (bound {found.bound:.3f}, "
        f"leverage {leverage[row]:.2f}, Cook's distance {cooks:.1f})"
    )
