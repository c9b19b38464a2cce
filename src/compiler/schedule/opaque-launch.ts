// The arguments of the kernels that do not fuse: gather, scatter, Winograd's transforms, random bits and custom ones.

import { type Dims, dimsAlwaysEqual, sizeOf } from "../../core/shape.ts";
import { ceilDiv, estimateOf, greatest, times } from "../../core/size.ts";
import type { Target } from "../ir/target.ts";
import { make, peelView, type Value } from "../value.ts";
import type { View } from "../view.ts";
import { type Arguments, bind, type Launch, requireLayout, workOf } from "./launch.ts";

const SCATTER_BLOCK_COLUMNS = 128;
const TRANSFORM_SOURCES = ["source", "image", "filter"];

const isIndices = ({ dtype, dims }: Value, wanted: Dims): boolean => dtype === "int32" && dimsAlwaysEqual(dims, wanted);

export function opaqueLaunch(value: Value, target: Target): Launch {
  const { lanes, costs } = target;
  const { primitive, sources, dims: shape, dtype } = value;
  const args: Arguments = { parameters: {}, buffers: {} };
  bind(args, "result", value);
  if (primitive.kind === "custom") {
    const { name, emit, launch } = primitive.kernel;
    const { parameters, units, work, workspaceBytes } = launch(sources, value, target);
    for (const [i, source] of sources.entries()) bind(args, `source${i}`, source);
    // No other kernel knows this value, so it has room in the arena for this step alone.
    if (workspaceBytes) bind(args, "workspace", make(primitive, [], "uint64", [ceilDiv(workspaceBytes, 8)]));
    Object.assign(args.parameters, parameters);
    return { ...args, spec: { template: "custom", name, emit }, units, work };
  }
  if (primitive.kind === "gather") {
    const [outer, count, inner] = shape;
    const { source, view } = peelView(sources[1]);
    requireLayout("gather", "a row of int32 indices for each table", isIndices(sources[1], [outer, count]));
    requireLayout("gather", "tables of the result's rows", dimsAlwaysEqual(sources[0].dims.with(1, count), shape));
    bind(args, "source", sources[0]);
    bind(args, "indices", source, view.offset);
    Object.assign(args.parameters, {
      count,
      inner,
      rows: sources[0].dims[1],
      "indices.outerStride": view.strides[0],
      "indices.countStride": view.strides[1],
    });
    return {
      ...args,
      spec: { template: "gather", dtype },
      units: times(outer, count),
      work: workOf(times(outer, count), costs.gatheredRow + (2 * estimateOf(inner)) / lanes),
    };
  }
  if (primitive.kind === "scatter") {
    const [[rows, inner], count] = [shape, sources[1].count];
    requireLayout("scatter", "a vector of int32 indices", isIndices(sources[1], [count]));
    requireLayout("scatter", "a row of updates for each index", dimsAlwaysEqual(sources[2].dims, [count, inner]));
    bind(args, "indices", sources[1]);
    bind(args, "updates", sources[2]);
    Object.assign(args.parameters, { rows, inner, count, blockColumns: SCATTER_BLOCK_COLUMNS });
    return {
      ...args,
      spec: { template: "scatter", dtype, op: primitive.op },
      units: ceilDiv(inner, SCATTER_BLOCK_COLUMNS),
      work: workOf(times(count, inner), 3 / lanes),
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
    for (const [axis, size] of sources[0].dims.entries()) args.parameters[`size${axis}`] = size;
    args.parameters.channels = channels;
    if (extent) Object.assign(args.parameters, { extent0: extent[0], extent1: extent[1], depth: sources[2].dims[2] });
    return {
      ...args,
      spec: { template: "transform", matrix, placeRank: places.length, repairs: extent !== undefined },
      units: sizeOf(places),
      work: workOf(greatest(sources[0].count, value.count), costs.transformedVector / lanes),
    };
  }
  requireLayout("philox", "a key of 2 words and a counter of 4", sources[0].count === 2 && sources[1].count === 4);
  bind(args, "key", sources[0]);
  bind(args, "counter", sources[1]);
  return {
    ...args,
    spec: { template: "philox" },
    units: shape[0],
    work: workOf(shape[0], costs.philoxVector / lanes),
  };
}
