"""The embedded server as a child process on loopback."""

import contextlib
import re
import subprocess
import sys
import threading


@contextlib.contextmanager
def serving(base_path, *flags):
    """Yields the server's URL and its process."""
    command = [sys.executable, "-m", "cpn_tf.serve", f"--model_base_path={base_path}"]
    process = subprocess.Popen(
        [*command, "--rest_api_port=0", *flags], stderr=subprocess.PIPE, text=True
    )
    try:
        said = ""
        while not (listening := re.search(r"Listening on (http://[^/]+)", said)):
            said += (line := process.stderr.readline())
            if not line:
                raise RuntimeError(f"the server did not start: {said}")
        threading.Thread(target=process.stderr.read, daemon=True).start()
        yield listening[1], process
    finally:
        process.terminate()
        process.wait(60)
