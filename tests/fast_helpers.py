import numpy as np
import tensorflow as tf

from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.models.fast.looking import Traits

NO_MARKS = tf.constant([False])


def candidates(boxes, scores, **traits):
    count, right = len(boxes), np.tile([1, 0], (len(boxes), 1))
    plain = Traits(
        np.zeros((count, 5)), right, right, np.zeros((count, 1)), *np.zeros((4, count, 2))
    )
    found = Candidates(boxes, np.array(scores), np.zeros(count), plain._replace(**traits))
    found = tf.nest.map_structure(lambda each: tf.constant(each, tf.float32), found)
    return found._replace(classes=tf.zeros(count, tf.int32))
