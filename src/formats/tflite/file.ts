// Reads a .tflite file as plain data, in which every index has been checked and replaced by what it refers to.

import type { DType } from "../../core/dtypes.ts";
import { numbersOf } from "../../core/elements.ts";
import { blame, dataLoss, unimplemented } from "../../core/errors.ts";
import { checkShape, type PartialShape, type Shape, sizeOf, toPartialShape } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { constantIn, dtypeOf } from "./constants.ts";
import { Reader } from "./fields.ts";
import {
  BlockwiseQuantization,
  BUILTIN_OPERATORS,
  Model,
  OPTIONS,
  type Options,
  type OptionsName,
  SECOND_UNION,
  type Tensor,
} from "./schema.ts";

/** An integer `q` stands for `scale * (q - zeroPoint)`. There is one pair, or one for each index along `axis`. */
export interface LiteQuantization {
  readonly scales: readonly number[];
  /** One for each scale. */
  readonly zeroPoints: readonly number[];
  readonly axis: number;
  /** If it is set, each run of this many elements has its own pair instead. */
  readonly blockSize?: number;
}

export interface LiteTensor {
  readonly name: string;
  readonly dtype: DType;
  /** Whether the file stores its int8 values in four bits. */
  readonly isInt4: boolean;
  /** Its shape until an input is resized. */
  readonly shape: Shape;
  /** The shapes that it may take. */
  readonly signature: PartialShape;
  readonly quantization: LiteQuantization | undefined;
  readonly constant: HostTensor | undefined;
  /** Whether it is the state of a recurrent operator, which lasts from one run to the next. */
  readonly isState: boolean;
}

export interface LiteOperator {
  /** The builtin's name, or else the custom operator's. */
  readonly name: string;
  readonly isCustom: boolean;
  /** An optional input that is left out is `undefined`. */
  readonly inputs: readonly (LiteTensor | undefined)[];
  readonly outputs: readonly LiteTensor[];
  /** They only carry the scales of values inside the operator. */
  readonly intermediates: readonly LiteTensor[];
  readonly customOptions: Uint8Array;
  /** As in TFLite, options that are absent or of another type have their defaults. */
  options<Name extends OptionsName>(name: Name): Options<Name>;
}

export interface LiteSubgraph {
  readonly name: string;
  readonly tensors: readonly LiteTensor[];
  readonly inputs: readonly LiteTensor[];
  readonly outputs: readonly LiteTensor[];
  readonly operators: readonly LiteOperator[];
}

export interface NamedTensor {
  readonly name: string;
  readonly tensor: LiteTensor;
}

export interface LiteSignature {
  readonly key: string;
  readonly subgraph: LiteSubgraph;
  readonly inputs: readonly NamedTensor[];
  readonly outputs: readonly NamedTensor[];
}

export interface LiteFile {
  /** The first is the main one. */
  readonly subgraphs: readonly LiteSubgraph[];
  readonly signatures: readonly LiteSignature[];
}

type StoredModel = typeof Model.absent;
type StoredTensor = typeof Tensor.absent;

const SCHEMA_VERSION = 3;
const CUSTOM = BUILTIN_OPERATORS.indexOf("CUSTOM");
const OMITTED = -1;

export function entryAt<T>(entries: readonly T[], index: number, what: string): T {
  if (index >= 0 && index < entries.length) return entries[index];
  throw dataLoss(`it refers to ${what} ${index}, but has ${entries.length}.`);
}

/** In a file of over 2 GB, the data follows the FlatBuffer. An offset of 1 is the converter's placeholder. */
const inlineOrAt = (reader: Reader, inline: Uint8Array, offset: number, size: number): Uint8Array =>
  offset > 1 ? reader.slice(offset, size) : inline;

function quantizationOf(
  { quantization, shape }: StoredTensor,
  valuesOf: (index: number) => number[],
): LiteQuantization | undefined {
  const { scale: scales, zeroPoint, detailsType, details, quantizedDimension } = quantization;
  if (detailsType === "custom") throw unimplemented("custom quantization is not supported.");
  if (detailsType === "blockwise") {
    const { blockSize, ...tensors } = details(BlockwiseQuantization);
    const blockScales = valuesOf(tensors.scales);
    const zeroPoints = tensors.zeroPoints === OMITTED ? blockScales.map(() => 0) : valuesOf(tensors.zeroPoints);
    if (blockScales.length * blockSize !== sizeOf(shape) || zeroPoints.length !== blockScales.length)
      throw dataLoss(`it has ${blockScales.length} scales for blocks of ${blockSize}.`);
    return { scales: blockScales, zeroPoints, axis: 0, blockSize };
  }
  if (scales.length === 0 || (scales.length === 1 && scales[0] === 0)) return undefined;
  // Older converters gave a bias the axis of its filter.
  const axis = scales.length === 1 || shape.length === 1 ? 0 : quantizedDimension;
  if (scales.length > 1 && shape[axis] !== scales.length)
    throw dataLoss(`it has ${scales.length} scales for axis ${axis} of [${shape}].`);
  return { scales, zeroPoints: scales.map((_, i) => zeroPoint[i] ?? zeroPoint[0] ?? 0), axis };
}

function tensorsOf(reader: Reader, { buffers }: StoredModel, stored: readonly StoredTensor[]): LiteTensor[] {
  const constantOf = (tensor: StoredTensor): HostTensor | undefined => {
    checkShape(tensor.shape);
    // The first buffer is always empty, and some files leave it out.
    if (tensor.buffer === 0 || tensor.isVariable) return undefined;
    const { data, offset, size } = entryAt(buffers, tensor.buffer, "buffer");
    const content = inlineOrAt(reader, data, offset, size);
    return content.length > 0 || tensor.sparsity.dimensions.length > 0 ? constantIn(content, tensor) : undefined;
  };
  const valuesOf = (index: number): number[] => {
    const constant = constantOf(entryAt(stored, index, "tensor"));
    return constant ? Array.from(numbersOf(constant)) : [];
  };
  return stored.map((tensor) => {
    const { name, type, shape, shapeSignature, isVariable } = tensor;
    try {
      return {
        name,
        dtype: dtypeOf(type),
        isInt4: type === "int4",
        shape,
        signature: toPartialShape(shapeSignature.length > 0 ? shapeSignature : shape),
        constant: constantOf(tensor),
        quantization: quantizationOf(tensor, valuesOf),
        isState: isVariable,
      };
    } catch (error) {
      throw blame(error, `the tensor ${name}`);
    }
  });
}

function subgraphOf(reader: Reader, model: StoredModel, stored: StoredModel["subgraphs"][number]): LiteSubgraph {
  const tensors = tensorsOf(reader, model, stored.tensors);
  const tensorAt = (index: number): LiteTensor => entryAt(tensors, index, "tensor");
  const operators = stored.operators.map((operator): LiteOperator => {
    const { deprecatedBuiltinCode, builtinCode, customCode } = entryAt(
      model.operatorCodes,
      operator.opcodeIndex,
      "operator code",
    );
    // The older field holds one byte, and the oldest files have no other.
    const code = Math.max(deprecatedBuiltinCode, builtinCode);
    return {
      name: code === CUSTOM ? customCode : (BUILTIN_OPERATORS[code] ?? `builtin operator ${code}`),
      isCustom: code === CUSTOM,
      inputs: operator.inputs.map((index) => (index === OMITTED ? undefined : tensorAt(index))),
      outputs: operator.outputs.map(tensorAt),
      intermediates: operator.intermediates.map(tensorAt),
      customOptions: inlineOrAt(
        reader,
        operator.customOptions,
        operator.largeCustomOptionsOffset,
        operator.largeCustomOptionsSize,
      ),
      options(name) {
        const [type, fields] = OPTIONS[name];
        if (type === operator.optionsType) return operator.options<never>(fields as never);
        return type === SECOND_UNION + operator.options2Type
          ? operator.options2<never>(fields as never)
          : fields.absent;
      },
    };
  });
  return {
    name: stored.name,
    tensors,
    operators,
    inputs: stored.inputs.map(tensorAt),
    outputs: stored.outputs.map(tensorAt),
  };
}

/** Its constants are views on `bytes`. */
export function readLiteFile(bytes: Uint8Array): LiteFile {
  const reader = new Reader(bytes);
  const model = Model.read(reader, reader.within(0, 8));
  if (model.version !== SCHEMA_VERSION)
    throw dataLoss(`its schema has version ${model.version}, and not ${SCHEMA_VERSION}.`);
  const subgraphs = model.subgraphs.map((subgraph) => subgraphOf(reader, model, subgraph));
  if (subgraphs.length === 0) throw dataLoss("it has no subgraph.");
  const signatures = model.signatureDefs.map(({ key, subgraphIndex, ...sides }) => {
    const subgraph = entryAt(subgraphs, subgraphIndex, "subgraph");
    const [inputs, outputs] = [sides.inputs, sides.outputs].map((entries) =>
      entries.map(({ name, tensorIndex }) => ({ name, tensor: entryAt(subgraph.tensors, tensorIndex, "tensor") })),
    );
    return { key, subgraph, inputs, outputs };
  });
  return { subgraphs, signatures };
}
