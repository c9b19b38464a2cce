// The arguments of the kernels that do not fuse: gather, scatter, Winograd's transforms, random bits and custom ones.

import { type Dims, dimsAlwaysEqual, sizeOf } from "../../core/shape.ts";
import { ceilDiv, estimateOf, greatest, times } from "../../core/size.ts";
import { bytesOf } from "../ir/casts.ts";
import type { Target } from "../ir/target.ts";
import type { RowBlend } from "../primitives.ts";
import { costOf, lanesFor } from "../templates/formula.ts";
import { alongOf } from "../templates/sweep.ts";
import { make, peelView, type Value } from "../value.ts";
import type { View } from "../view.ts";
import { type Arguments, bind, canStreamRuns, type Launch, requireLayout, workOf } from "./launch.ts";

const SCATTER_BLOCK_COLUMNS = 128;
/** Each part of a scatter's rows looks through all the indices, which pays for many updates of a few cache lines each. */
const [MAX_SCATTER_PARTS, MANY_UPDATES] = [8, 1024];
const TRANSFORM_SOURCES = ["source", "image", "filter"];

const isIndices = ({ dtype, dims }: Value, wanted: Dims): boolean => dtype === "int32" && dimsAlwaysEqual(dims, wanted);

const PLAIN_ROWS: RowBlend = { formula: [{ op: "operand", index: 0 }], areIndices: [true], parameters: {} };

function gatherLaunch(args: Arguments, value: Value, blend: RowBlend, target: Target, mayStream: boolean): Launch {
  const [[table, ...perRow], [outer, count, inner]] = [value.sources, value.dims];
  const { formula, areIndices } = blend;
  requireLayout("gather", "tables of the result's rows", dimsAlwaysEqual(table.dims.with(1, count), value.dims));
  bind(args, "source", table);
  Object.assign(args.parameters, blend.parameters, { outer, count, inner, rows: table.dims[1] });
  const operands = perRow.map((operand, i) => {
    const { source, view } = peelView(operand);
    const fits = areIndices[i] ? isIndices(operand, [outer, count]) : dimsAlwaysEqual(operand.dims, [outer, count]);
    requireLayout("gather", "an int32 index or a factor for each row of the result", fits);
    bind(args, `operand${i}`, source, view.offset);
    args.parameters[`operand${i}.outerStride`] = view.strides[0];
    args.parameters[`operand${i}.countStride`] = view.strides[1];
    return { dtype: operand.dtype, along: alongOf(view.strides[1]), isIndex: areIndices[i] };
  });
  const mostLanes = lanesFor(target, [table.dtype, value.dtype], formula);
  const lanes = estimateOf(inner) >= 4 * mostLanes ? mostLanes : Math.min(mostLanes, target.lanes);
  const row = inner === 1 ? "one" : typeof inner === "number" && inner <= lanes ? "short" : "long";
  const streams = mayStream && row === "long" && canStreamRuns(value, inner, lanes, target);
  const cycles = target.costs.gatheredRow + operands.length + ((1 + costOf(formula)) * estimateOf(inner)) / lanes;
  return {
    ...args,
    spec: { template: "gather", tableDtype: table.dtype, dtype: value.dtype, operands, formula, lanes, row, streams },
    units: times(outer, count),
    work: workOf(times(outer, count), cycles),
  };
}

export function opaqueLaunch(value: Value, target: Target, mayStream: boolean): Launch {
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
  if (primitive.kind === "gather") return gatherLaunch(args, value, primitive.blend ?? PLAIN_ROWS, target, mayStream);
  if (primitive.kind === "scatter") {
    const [[rows, inner], count] = [shape, sources[1].count];
    requireLayout("scatter", "a vector of int32 indices", isIndices(sources[1], [count]));
    requireLayout("scatter", "a row of updates for each index", dimsAlwaysEqual(sources[2].dims, [count, inner]));
    bind(args, "indices", sources[1]);
    bind(args, "updates", sources[2]);
    const lines = (Math.min(estimateOf(inner), SCATTER_BLOCK_COLUMNS) * bytesOf(dtype)) / target.caches.line;
    const wanted = estimateOf(count) < MANY_UPDATES ? 1 : Math.min(Math.max(lines, 1), MAX_SCATTER_PARTS);
    const parts = 2 ** Math.floor(Math.log2(wanted));
    Object.assign(args.parameters, { rows, inner, count, parts, blockColumns: SCATTER_BLOCK_COLUMNS });
    return {
      ...args,
      spec: { template: "scatter", dtype, op: primitive.op, hasParts: parts > 1 },
      units: times(parts, ceilDiv(inner, SCATTER_BLOCK_COLUMNS)),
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
