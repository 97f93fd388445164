import keras
import numpy as np
import pytest
import tensorflow as tf

from cpn_tf.models.layers import Pointwise, frozen


@pytest.mark.parametrize("shape", [(1, 3, 5, 4), (2, 1, 7, 4)])
def test_a_pointwise_layer_gives_one_answer_whether_or_not_the_size_is_known(shape):
    rng, layer = np.random.default_rng(0), Pointwise(6, activation="relu", name="mix")
    network = keras.Model(features := keras.Input((None, None, 4)), layer(features))
    inputs, kernel, bias = (rng.normal(size=each) for each in (shape, (1, 1, 4, 6), 6))
    layer.set_weights([kernel, bias])
    any_size = frozen(network, {"mix/kernel": kernel, "mix/bias": bias})
    for call in layer, any_size:
        outputs = call(tf.constant(inputs, tf.float32))
        np.testing.assert_allclose(outputs, (inputs @ kernel[0, 0] + bias).clip(0), atol=1e-5)
    graph = any_size.get_concrete_function().graph
    assert "Conv2D" not in {each.type for each in graph.get_operations()}
