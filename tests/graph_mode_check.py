"""Run in a fresh process: loads an export as TF Serving does, without cpn_tf, and prints boxes."""

import json
import sys
from pathlib import Path

import tensorflow as tf

sys.modules["cpn_tf"] = None
folder, picture = sys.argv[1:]
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    signature = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def[
        "serving_default"
    ]
    feed = {signature.inputs["image_bytes"].name: [Path(picture).read_bytes()]}
    print(json.dumps(session.run(signature.outputs["boxes"].name, feed)[0].tolist()))
