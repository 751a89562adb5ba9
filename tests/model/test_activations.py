import numpy as np
import pytest

from tfann.model.activations import ACTIVATIONS
from tfann.model.network import activate


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_agree_with_keras(name):
    from tfann.backend.startup import keras

    z = np.append(np.linspace(-6, 6, 25), [-800, 800])
    np.testing.assert_allclose(
        activate(name, z), keras.activations.get(name)(z.astype("f")), 1e-5, 1e-6
    )
