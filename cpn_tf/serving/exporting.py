"""Writing a model as the next numbered SavedModel."""

import errno
import tempfile
from pathlib import Path

import tensorflow as tf

from cpn_tf.inference.graph import build_graph
from cpn_tf.models import catalogue
from cpn_tf.models.trained import TrainedModel
from cpn_tf.serving import warmup
from cpn_tf.serving.signatures import build_signatures


def export(model: TrainedModel, export_dir: Path) -> Path:
    """Writes `export_dir/<next version>`, which a polling server sees whole or not at all."""
    module = tf.Module()
    module.detect = build_graph(model)  # What `cpn_tf.load` calls.
    export_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=export_dir) as scratch:
        draft = Path(scratch, "export")  # Not `scratch` itself, which only its owner may read.
        tf.saved_model.save(module, str(draft), build_signatures(module.detect))
        model.save_description(draft / catalogue.EXPORT_EXTRAS)
        warmup.write(draft)
        while True:
            versions = catalogue.versions_in(export_dir)
            version = export_dir / str(int(versions[-1].name) + 1 if versions else 1)
            try:
                return draft.rename(version)
            except OSError as error:  # Unless another export took that number just now.
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
