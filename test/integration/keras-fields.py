"""Opens a model that has optimizers in its fields, whole and as weights, and prints their state each time."""

import json
import sys
from pathlib import Path

import keras


class Pair(keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.maker, self.critic = keras.layers.Dense(2), keras.layers.Dense(2)
        self.maker_optimizer, self.others = keras.optimizers.Adam(), [keras.optimizers.RMSprop()]

    def build(self, shape):
        for layer, optimizer in ((self.maker, self.maker_optimizer), (self.critic, self.others[0])):
            layer.build(shape)
            optimizer.build(layer.weights)

    def state(self):
        return [float(x) for each in (self.maker_optimizer, *self.others) for v in each.variables for x in v.numpy().ravel()]


folder = Path(sys.argv[1])
fresh = Pair()
fresh.build((None, 2))
fresh.load_weights(folder / "pair.weights.h5")
print(json.dumps([keras.saving.load_model(folder / "pair.keras", {"Pair": Pair}).state(), fresh.state()]))
