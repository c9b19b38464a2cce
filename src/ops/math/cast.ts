import { isNan, select, type Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { type DType, isHandle, isInexact, isInteger, realPartOf } from "../../core/dtypes.ts";
import { unimplemented } from "../../core/errors.ts";
import { defineOp } from "../define.ts";

const FRACTION_BITS: Partial<Record<DType, number>> = { bfloat16: 7, float16: 10, float32: 23, float64: 52 };

/** Clears the bits of a wide float that `to` has no room for, so that casting it rounds towards zero. */
function truncateFor(to: DType, x: Value): Value {
  const from = realPartOf(x.dtype);
  const kept = FRACTION_BITS[realPartOf(to)];
  if (!kept || (from !== "float32" && from !== "float64")) return x;
  const dropped = (FRACTION_BITS[from] as number) - kept;
  // From float64 to bfloat16, TensorFlow rounds to the nearest even when it is asked to truncate.
  if (dropped <= 0 || (from === "float64" && to === "bfloat16")) return x;
  const parts = x.bitcast(from);
  const cleared = parts
    .bitcast(from === "float32" ? "int32" : "int64")
    .and(-(2 ** dropped))
    .bitcast(from);
  return select(isNan(parts), parts, cleared).bitcast(x.dtype);
}

export const Cast = defineOp("Cast", {
  isElementwise: true,
  inputs: { x: "SrcT" },
  outputs: { y: "DstT" },
  attrs: { SrcT: attr.type(), DstT: attr.type(), Truncate: attr.bool(false) },
  symbolic: true,
  shape: ({ x }) => x.shape,
  partialValue: ({ x }, { DstT }) =>
    (DstT === "int32" || DstT === "int64") && isInteger(x.dtype) ? x.partialValue : undefined,
  movesOnly: true,
  lower({ x }, { SrcT, DstT, Truncate }) {
    if (SrcT !== DstT && (SrcT === "string" || DstT === "string" || isHandle(DstT))) {
      throw unimplemented(`cannot cast ${SrcT} to ${DstT}.`);
    }
    return (Truncate ? truncateFor(DstT, x) : x).cast(DstT);
  },
  gradient: {
    saves: [],
    x: (upstream, _, { SrcT, DstT }) =>
      isInexact(SrcT) && isInexact(DstT) ? Cast({ x: upstream }, { DstT: SrcT }) : null,
  },
});
