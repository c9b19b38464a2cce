// The arguments of the kernels that do not fuse: gather, scatter, Winograd's transforms and random bits.

import { sizeOf } from "../../core/shape.ts";
import type { Target } from "../ir/instructions.ts";
import { peelView, type Value } from "../value.ts";
import { type Arguments, bind, type Launch } from "./launch.ts";

const SCATTER_BLOCK_COLUMNS = 128;
const CYCLES_PER_PHILOX_VECTOR = 150;
const CYCLES_PER_TRANSFORMED_VECTOR = 6;

export function wholeLaunch(value: Value, { lanes }: Target): Launch {
  const { primitive, sources, shape, dtype } = value;
  const args: Arguments = { parameters: {}, buffers: {} };
  bind(args, "result", value);
  if (primitive.kind === "gather") {
    const [outer, count, inner] = shape;
    const { source, view } = peelView(sources[1]);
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
      work: outer * count * (6 + (2 * inner) / lanes),
    };
  }
  if (primitive.kind === "scatter") {
    const [[rows, inner], count] = [shape, sources[1].size];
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
    const { source, view } = peelView(sources[0]);
    const [places, channels] = [view.shape.slice(2, -1), view.shape[view.shape.length - 1]];
    bind(args, "source", source, view.offset);
    args.parameters.channels = channels;
    for (const [axis, size] of view.shape.entries()) {
      Object.assign(args.parameters, {
        [`size${axis}`]: size,
        [`source.stride${axis}`]: view.strides[axis],
        [`result.stride${axis}`]: primitive.place.strides[axis],
      });
    }
    return {
      ...args,
      spec: { template: "transform", matrix: primitive.matrix, placeRank: places.length },
      units: sizeOf(places),
      work: (CYCLES_PER_TRANSFORMED_VECTOR * Math.max(sources[0].size, value.size)) / lanes,
    };
  }
  bind(args, "key", sources[0]);
  bind(args, "counter", sources[1]);
  return {
    ...args,
    spec: { template: "philox" },
    units: shape[0],
    work: (shape[0] * CYCLES_PER_PHILOX_VECTOR) / lanes,
  };
}
