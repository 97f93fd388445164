"""A graph that is optimised once, stored as bytes, and from then on only run."""

import json
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from tensorflow.python.grappler import tf_optimizer


def optimising_once() -> tf.compat.v1.ConfigProto:
    """Without Grappler's second round, or the passes that gain our graphs nothing."""
    config = tf.compat.v1.ConfigProto()
    passes = config.graph_options.rewrite_options
    passes.meta_optimizer_iterations, passes.memory_optimization = passes.ONE, passes.NO_MEM_OPT
    if not tf.config.get_visible_devices("GPU"):
        passes.layout_optimizer = passes.OFF
    return config


def prepare(function: Any, description: Mapping[str, Any]) -> bytes:
    """A concrete function after Grappler. It suits only this TensorFlow and this hardware."""
    inputs = [tensor.name for tensor in function.inputs]
    flat = iter(function.outputs)
    outputs = tf.nest.map_structure(lambda _: next(flat).name, function.structured_outputs)
    meta_graph = tf.compat.v1.MetaGraphDef(graph_def=function.graph.as_graph_def())
    if not tf.config.get_visible_devices("GPU"):
        for node in meta_graph.graph_def.node:  # Or no convolution is fused with its activation.
            node.device = "/device:CPU:0"
    # Grappler keeps the nodes in this collection.
    meta_graph.collection_def["train_op"].node_list.value.extend([*inputs, *outputs.values()])
    graph = tf_optimizer.OptimizeGraph(optimising_once(), meta_graph, verbose=False)
    for node in graph.node:
        node.ClearField("experimental_debug_info")
    header = json.dumps({"inputs": inputs, "outputs": outputs, "description": description})
    return header.encode() + b"\n" + graph.SerializeToString()


class PreparedGraph:
    def __init__(self, prepared: bytes) -> None:
        header, _, definition = prepared.partition(b"\n")
        names = json.loads(header)
        self.description: dict[str, Any] = names["description"]
        self._inputs, self._outputs = names["inputs"], names["outputs"]
        with tf.Graph().as_default() as graph:
            tf.graph_util.import_graph_def(tf.compat.v1.GraphDef.FromString(definition), name="")
        config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
        config.intra_op_parallelism_threads = tf.config.threading.get_intra_op_parallelism_threads()
        config.inter_op_parallelism_threads = tf.config.threading.get_inter_op_parallelism_threads()
        self._session = tf.compat.v1.Session(graph=graph, config=config)

    def __call__(self, *inputs: Any) -> dict[str, Any]:
        return self._session.run(self._outputs, dict(zip(self._inputs, inputs, strict=True)))
