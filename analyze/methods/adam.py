"""Adam (Kingma and Ba 2015), for the methods whose gradients are written out by hand."""

import math

from .equations import Array
from .kernels import namespace

_BETA_1 = 0.9
_BETA_2 = 0.999


class Adam:
    """The steps of `torch.optim.Adam` with its defaults, in fewer passes over the arrays.

    Its plain form is w ← w − lr·μ̂/(√ν̂ + ε), for the bias-corrected means μ̂ of the gradient and ν̂
    of its square. Here the arrays hold decayed sums, and every constant factor is applied once.
    """

    def __init__(self, like: Array, lr: float, epsilon: float = 1e-8) -> None:
        self.xp = namespace(like)
        self.lr = lr
        self.epsilon = epsilon
        self.steps = 0
        self.gradient_sum = self.xp.zeros_like(like)
        self.square_sum = self.xp.zeros_like(like)

    def step(self, values: Array, gradient: Array) -> None:
        """Move `values` in place. `gradient` is overwritten."""
        self.steps += 1
        self.gradient_sum *= _BETA_1
        self.gradient_sum += gradient
        gradient *= gradient
        self.square_sum *= _BETA_2
        self.square_sum += gradient

        # μ̂ = to_mean·gradient_sum, and √ν̂ = to_root·√square_sum.
        to_mean = (1 - _BETA_1) / (1 - _BETA_1**self.steps)
        to_root = math.sqrt((1 - _BETA_2) / (1 - _BETA_2**self.steps))
        denominator = self.xp.sqrt(self.square_sum, out=gradient)
        denominator += self.epsilon / to_root
        move = self.xp.divide(self.gradient_sum, denominator, out=denominator)
        move *= self.lr * to_mean / to_root
        values -= move
