"""Describes each application in the list that it is given: its layers in order, and the file of its ImageNet weights.

It downloads nothing, and gives the variables no values.
"""

import json
import sys
from unittest import mock

import keras
from keras.src.utils import file_utils


def describe(name, options):
    files = []
    options = {key: tuple(value) if isinstance(value, list) else value for key, value in options.items()}
    with (
        mock.patch.object(file_utils, "get_file", lambda _, origin, file_hash=None, **__: files.append([origin, file_hash])),
        mock.patch.object(keras.Model, "load_weights"),
        mock.patch.object(keras.layers.Normalization, "finalize_state"),
        keras.src.backend.StatelessScope(initialize_variables=False),
    ):
        model = getattr(keras.applications, name)(**options)
    return {"layers": json.loads(model.to_json())["config"]["layers"], "file": files[0] if files else None}


with open(sys.argv[1]) as cases, open(sys.argv[2], "w") as results:
    json.dump([describe(name, options) for name, options in json.load(cases)], results)
