// Writes docs/tensorflow-coverage.md, which counts our names against those of the TensorFlow that TENSORLOOM_PYTHON has.

import * as tf from "../src/index.ts";
import { type Reasons, writeCoverage } from "./coverage.ts";

const MODULES = [
  "",
  ..."audio autodiff bitwise data debugging dtypes image io io.gfile linalg lookup math math.special nn quantization".split(
    " ",
  ),
  ..."ragged random sets signal sparse strings summary train".split(" "),
];

const REASONS: Reasons = [
  [
    /Spec$|^(DType|TensorShape|as_dtype|type_spec_from_value|broadcast_static_shape)$/,
    "A dtype is a string, a shape is an array, and `TensorSpec` is the only spec",
  ],
  [
    /^(AggregationMethod|UnconnectedGradients|Variable[A-Z]\w+|ResizeMethod|Algorithm|(TFRecord|Checkpoint|Threading)?Options)$/,
    "Options are plain objects and strings",
  ],
  [
    /^(CriticalSection|control_dependencies|group|no_op|tuple|init_scope|Coordinator|guarantee_const|check_pinned|parallel_stack)$/,
    "Effects run in program order, and the compiler places buffers",
  ],
  [
    /^(py_function|numpy_function|load_(op_)?library|RegisterGradient|no_gradient|register_tensor_conversion_function|variable_creator_scope|make_ndarray|make_tensor_proto|get_logger|NumpyIterator)$|traceback_filtering/,
    "They serve Python. Use `tf.defineOp`, `tf.customGradient` and `array()`",
  ],
  [/_initializer$|^RNNCell/, "Use those of `tf.keras`"],
  [
    /^(is_(numeric_|symbolic_)?tensor|assert_(integer|proper_iterable|type|same_float_dtype))$/,
    "Use `instanceof tf.Tensor` and the types",
  ],
  [/^LinearOperator/, "Structured matrices are a library of their own. Use the functions of `tf.linalg`"],
  [
    /^train\.(\w+List|Example|Features?|FeatureLists|SequenceExample|\w+Def|ClusterSpec)$/,
    "Protocol buffers and clusters are plain objects",
  ],
  [
    /^(case|space_to_batch_nd|truediv|data\.Iterator|io\.(en|de)code_base64|nn\.(avg_pool|max_pool|pool|convolution|conv_transpose|atrous_\w+|with_space_to_batch)|conv|approx_top_k|random_index_shuffle)$/,
    "They are here under another name, or in a form for each rank",
  ],
  [/backprop|_gradient$|_grad$|^hessians$/, "Use a tape, or `tf.raw`"],
];

const ENDING = [
  "",
  "`tf.math`'s functions are counted where they lie, in `tf` itself. These modules are not counted:",
  "",
  "| Module | Why |",
  "| --- | --- |",
  "| `tf.keras`, `tf.raw_ops` | They have pages of their own: [Keras](keras-coverage.md) and [ops](ops.md) |",
  "| `tf.config`, `tf.distribute`, `tf.errors`, `tf.profiler`, `tf.saved_model` | They are here in forms that suit JavaScript, so their names do not compare |",
  "| `tf.compat`, `tf.feature_column`, `tf.experimental` and other `experimental` modules | They are deprecated or unstable. Graphs that were made with them load |",
  "| `tf.autograph`, `tf.nest`, `tf.sysconfig`, `tf.test`, `tf.types`, `tf.version` | They serve Python |",
  "| `tf.graph_util`, `tf.lite`, `tf.mlir`, `tf.tpu`, `tf.xla` | They drive TensorFlow's own compilers and converters |",
  "| `tf.queue` | `tf.data` replaced it |",
];

writeCoverage({
  file: "tensorflow-coverage",
  title: "TensorFlow",
  python: { name: "tensorflow", alias: "tf" },
  ours: { name: "tf", exports: tf },
  modules: MODULES,
  reasons: REASONS,
  otherHomes: [""],
  ending: ENDING,
});
