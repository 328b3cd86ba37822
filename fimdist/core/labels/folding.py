"""Case folding for labels: letter case, runs of spaces and Unicode form no longer differ."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import string_offsets


def folded(labels: pa.Array) -> pa.Array:
    """Equal for the spellings of one name. It is for comparing, not for showing."""
    text = _bytes_of(labels)
    if text.max(initial=0) < 128:
        labels = pc.ascii_lower(labels)
    else:
        # Text with the same NFKC has the same NFKD. Going by upper case joins Greek's two sigmas.
        labels = pc.utf8_lower(pc.utf8_upper(pc.utf8_normalize(labels, "NFKD")))
        labels = pc.replace_substring(labels, "ß", "ss")
        text = _bytes_of(labels)
    is_blank = text <= ord(" ")
    if (is_blank[1:] & is_blank[:-1]).any() or (text < ord(" ")).any():
        labels = pc.replace_substring_regex(labels, r"\s+", " ")
    return pc.utf8_trim_whitespace(labels) if is_blank.any() else labels


def _bytes_of(strings: pa.Array) -> np.ndarray:
    offsets = string_offsets(strings)
    return np.frombuffer(strings.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
