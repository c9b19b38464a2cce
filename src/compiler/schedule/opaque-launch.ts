// The arguments of the kernels that do not fuse: gather, scatter, Winograd's transforms and random bits.

import { type Shape, shapesEqual, sizeOf } from "../../core/shape.ts";
import type { Target } from "../ir/target.ts";
import { peelView, type Value } from "../value.ts";
import type { View } from "../view.ts";
import { type Arguments, bind, type Launch, requireLayout } from "./launch.ts";

const SCATTER_BLOCK_COLUMNS = 128;
const TRANSFORM_SOURCES = ["source", "image", "filter"];

const isIndices = ({ dtype, shape }: Value, wanted: Shape): boolean => dtype === "int32" && shapesEqual(shape, wanted);

export function opaqueLaunch(value: Value, { lanes, costs }: Target): Launch {
  const { primitive, sources, shape, dtype } = value;
  const args: Arguments = { parameters: {}, buffers: {} };
  bind(args, "result", value);
  if (primitive.kind === "gather") {
    const [outer, count, inner] = shape;
    const { source, view } = peelView(sources[1]);
    requireLayout("gather", "a row of int32 indices for each table", isIndices(sources[1], [outer, count]));
    requireLayout("gather", "tables of the result's rows", shapesEqual(sources[0].shape.with(1, count), shape));
    bind(args, "source", sources[0]);
    bind(args, "indices", source, view.offset);
    Object.assign(args.parameters, {
      count,
      inner,
      rows: sources[0].shape[1],
      "indices.outerStride": view.strides[0],
      "indices.countStride": view.strides[1],
    });
    return {
      ...args,
      spec: { template: "gather", dtype },
      units: outer * count,
      work: outer * count * (costs.gatheredRow + (2 * inner) / lanes),
    };
  }
  if (primitive.kind === "scatter") {
    const [[rows, inner], count] = [shape, sources[1].size];
    requireLayout("scatter", "a vector of int32 indices", isIndices(sources[1], [count]));
    requireLayout("scatter", "a row of updates for each index", shapesEqual(sources[2].shape, [count, inner]));
    bind(args, "indices", sources[1]);
    bind(args, "updates", sources[2]);
    Object.assign(args.parameters, { rows, inner, count, blockColumns: SCATTER_BLOCK_COLUMNS });
    return {
      ...args,
      spec: { template: "scatter", dtype, op: primitive.op },
      units: Math.ceil(inner / SCATTER_BLOCK_COLUMNS),
      work: (3 * count * inner) / lanes,
    };
  }
  if (primitive.kind === "transform") {
    const { matrix, place, extent } = primitive;
    const [places, channels] = [place.shape.slice(2, -1), place.shape[place.shape.length - 1]];
    const describe = (name: string, { strides }: View): void => {
      requireLayout("transform", `dense channels in its ${name}`, strides.at(-1) === 1);
      for (const [axis, stride] of strides.entries()) args.parameters[`${name}.stride${axis}`] = stride;
    };
    describe("result", place);
    for (const [i, { source, view }] of sources.map(peelView).entries()) {
      bind(args, TRANSFORM_SOURCES[i], source, view.offset);
      describe(TRANSFORM_SOURCES[i], view);
    }
    for (const [axis, size] of sources[0].shape.entries()) args.parameters[`size${axis}`] = size;
    args.parameters.channels = channels;
    if (extent) Object.assign(args.parameters, { extent0: extent[0], extent1: extent[1], depth: sources[2].shape[2] });
    return {
      ...args,
      spec: { template: "transform", matrix, placeRank: places.length, repairs: extent !== undefined },
      units: sizeOf(places),
      work: (costs.transformedVector * Math.max(sources[0].size, value.size)) / lanes,
    };
  }
  requireLayout("philox", "a key of 2 words and a counter of 4", sources[0].size === 2 && sources[1].size === 4);
  bind(args, "key", sources[0]);
  bind(args, "counter", sources[1]);
  return {
    ...args,
    spec: { template: "philox" },
    units: shape[0],
    work: (shape[0] * costs.philoxVector) / lanes,
  };
}
