// Writes docs/keras-coverage.md, which counts our names against those of the Keras that TENSORLOOM_PYTHON has.

import { keras } from "../src/index.ts";
import { type Reasons, writeCoverage } from "./coverage.ts";

const MODULES =
  "layers ops ops.image random losses metrics optimizers callbacks activations initializers regularizers constraints applications".split(
    " ",
  );

const REASONS: Reasons = [
  [/^(Flax|Jax)Layer$|^TorchModuleWrapper$/, "They wrap another framework's Python objects"],
  [
    /^(Input|InputSpec|Wrapper)$/,
    "`Input` is `tf.keras.Input`. A layer checks its input in `build`, and holds another in a field",
  ],
  [
    /^(CallbackList|History|ProgbarLogger)$/,
    "`fit` calls the callbacks, keeps the history and shows the progress itself",
  ],
  [/^(RemoteMonitor|OrbaxCheckpoint)$/, "They serve Python's tools"],
  [
    /^(custom_gradient|jvp|scan|vectorize|convert_to_numpy|Reduction)$/,
    "Use `tf.customGradient`, `tf.autodiff`, `tf.scan`, `tf.vectorizedMap`, `array()`, or a string",
  ],
];

writeCoverage({
  file: "keras-coverage",
  title: "Keras",
  python: { name: "keras", alias: "keras" },
  ours: { name: "tf.keras", exports: keras },
  modules: MODULES,
  reasons: REASONS,
});
