"""The values of the key `optimizer`, other than auto."""

from tfann.training.solvers import adam, lm, sgd

OPTIMIZERS = {"sgd": sgd.OPTIMIZER, "adam": adam.OPTIMIZER, "lm": lm.OPTIMIZER}
