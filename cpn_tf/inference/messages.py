"""The cause in one of the graph's error messages, without TensorFlow's trace around it."""

import re


def cause_of(message: str) -> str:
    if refused := re.search(r"assertion failed: \[(.*?)\]", message):
        return refused[1]
    if damaged := re.search(r"Invalid (JPEG|PNG)|(jpeg)::Uncompress", message):
        return f"the {(damaged[1] or damaged[2]).upper()} file is damaged or cut off"
    return message.strip()
