"""Adam (Kingma and Ba 2015), with torch's defaults, in as few passes over its arrays as it can."""

import math

from .equations import Array
from .kernels import namespace

_FIRST, _SECOND = 0.9, 0.999  # β₁ and β₂


class Adam:
    def __init__(self, like: Array, lr: float, epsilon: float = 1e-8) -> None:
        self.xp, self.lr, self.epsilon, self.steps = namespace(like), lr, epsilon, 0
        # The moments μ/(1 − β₁) and ν/(1 − β₂).
        self.first, self.second = self.xp.zeros_like(like), self.xp.zeros_like(like)

    def step(self, values: Array, gradient: Array) -> None:
        """Move `values` in place. `gradient` is overwritten."""
        self.steps += 1
        self.first *= _FIRST
        self.first += gradient
        gradient *= gradient
        self.second *= _SECOND
        self.second += gradient
        to_mean = (1 - _FIRST) / (1 - _FIRST**self.steps)  # μ̂ = to_mean·first
        to_root = math.sqrt((1 - _SECOND) / (1 - _SECOND**self.steps))  # √ν̂ = to_root·√second
        move = self.xp.sqrt(self.second, out=gradient)
        move += self.epsilon / to_root
        self.xp.divide(self.first, move, out=move)
        move *= self.lr * to_mean / to_root
        values -= move
