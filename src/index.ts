// The public surface. A program that uses it as the docs show must keep working in later releases.

import "./ops/common.ts";
import "./graph/index.ts";

export * from "./api/array/index.ts";
export * as audio from "./api/audio/index.ts";
export * as bitwise from "./api/bitwise/index.ts";
export * as browser from "./api/browser/index.ts";
export { type BackendName, backend, type Config, config, ready } from "./api/config.ts";
export * from "./api/control-flow/index.ts";
export * as debugging from "./api/debugging/index.ts";
export * from "./api/define-op.ts";
export * as autodiff from "./api/gradients/autodiff.ts";
export * from "./api/gradients/custom-gradient.ts";
export * from "./api/gradients/recompute.ts";
export * from "./api/gradients/tape.ts";
export * from "./api/gradients/transforms.ts";
export * from "./api/graphs/index.ts";
export * as image from "./api/image/index.ts";
export * from "./api/indexing/index.ts";
export * as io from "./api/io/index.ts";
export * as linalg from "./api/linalg/index.ts";
export { einsum, eye, norm, tensordot } from "./api/linalg/index.ts";
export * as lookup from "./api/lookup/index.ts";
export * from "./api/math/index.ts";
export * from "./api/methods.ts";
export * from "./api/module.ts";
export * as monitoring from "./api/monitoring/index.ts";
export * as nn from "./api/nn/index.ts";
export * as profiler from "./api/profiler.ts";
export * as quantization from "./api/quantization/index.ts";
export * as ragged from "./api/ragged/index.ts";
export { RaggedTensor } from "./api/ragged/ragged-tensor.ts";
export * as random from "./api/random/index.ts";
export * from "./api/raw/index.ts";
export * from "./api/reduction/index.ts";
export * as sets from "./api/sets/index.ts";
export * as signal from "./api/signal/index.ts";
export * from "./api/sorting.ts";
export * as sparse from "./api/sparse/index.ts";
export { SparseTensor } from "./api/sparse/sparse-tensor.ts";
export * as strings from "./api/strings/index.ts";
export * as summary from "./api/summary/index.ts";
export { convertToTensor, fromBytes, type TensorOptions, tensor, variable } from "./api/tensors.ts";
export * as train from "./api/train/index.ts";
export type { BinaryFunction, IndexLike, ScalarLike, TensorLike, UncheckedTensor } from "./api/types.ts";
export type { Scalar, Values } from "./core/create.ts";
export type {
  ComplexDType,
  DType,
  FloatDType,
  HandleDType,
  IndexDType,
  InexactDType,
  IntegerDType,
  NumericDType,
  QuantizedDType,
  RealDType,
  SignedDType,
  UnsignedDType,
} from "./core/dtypes.ts";
export { type StatusCode, StatusError } from "./core/errors.ts";
export { asyncWait } from "./core/queue.ts";
export type { PartialShape, Shape, ShapeLike } from "./core/shape.ts";
export {
  type AnyDepth,
  type Bytes,
  type Complex,
  type Data,
  type Element,
  type Nested,
  Tensor,
} from "./core/tensor.ts";
export * as data from "./data/index.ts";
export * as distribute from "./distribute/index.ts";
export type { ConcreteFunction, SpecsOf } from "./graph/concrete-function.ts";
export type { GraphOptimizerOptions } from "./graph/executor/options.ts";
export { type CompiledFunction, compileFunction as function, type FunctionOptions } from "./graph/function.ts";
export { TensorSpec, type TensorSpecNest } from "./graph/tensor-spec.ts";
export type { PathLike } from "./io/files.ts";
export * as keras from "./keras/index.ts";
export * from "./models/index.ts";
export { IndexedSlices } from "./ops/indexed-slices.ts";
export { type InitialValue, Variable, type VariableOptions } from "./ops/state/variable.ts";
