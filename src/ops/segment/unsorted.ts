import { checked, narrowIndices, scatter } from "../../compiler/builders.ts";
import { zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes, numericOrQuantizedTypes } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, shapesCompatible, UNKNOWN } from "../../core/shape.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";

export const UnsortedSegmentSum = defineOp("UnsortedSegmentSum", {
  inputs: { data: "T", segment_ids: "Tindices", num_segments: "Tnumsegments" },
  outputs: { output: "T" },
  attrs: {
    T: attr.type(numericOrQuantizedTypes),
    Tindices: attr.type([...indexTypes, "int16"]),
    Tnumsegments: attr.type(indexTypes, "int32"),
  },
  shape({ data, segment_ids, num_segments }) {
    const count = knownScalar(num_segments, "num_segments");
    if (count !== undefined && count < 0) throw invalidArgument(`num_segments must not be negative, but is ${count}.`);
    if (!data.shape || !segment_ids.shape) return null;
    if (!shapesCompatible(data.shape.slice(0, segment_ids.shape.length), segment_ids.shape)) {
      throw invalidArgument(
        `data ${formatShape(data.shape)} must start with the shape of segment_ids ${formatShape(segment_ids.shape)}.`,
      );
    }
    return [count ?? UNKNOWN, ...data.shape.slice(segment_ids.shape.length)];
  },
  constantInputs: ["num_segments"],
  lower({ data, segment_ids }, _, { shapes }) {
    // A negative id drops its row, but one that is too large is an error.
    const ids = narrowIndices(segment_ids);
    const valid = checked(ids, ids.ge(shapes[0]), segment_ids, (culprit, position) =>
      invalidArgument(
        `segment_ids has ${culprit.elementAt(position)} at flat position ${position}, which is not below ${shapes[0]}.`,
      ),
    );
    return scatter("add", zeros(data.dtype, shapes), valid, data);
  },
});
