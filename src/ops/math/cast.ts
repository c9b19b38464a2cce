import { attr } from "../../core/attrs.ts";
import { isInexact } from "../../core/dtypes.ts";
import { unimplemented } from "../../core/errors.ts";
import { defineOp } from "../define.ts";

export const Cast = defineOp("Cast", {
  inputs: { x: "SrcT" },
  outputs: { y: "DstT" },
  attrs: { SrcT: attr.type(), DstT: attr.type(), Truncate: attr.bool(false) },
  shape: ({ x }) => x.shape,
  partialValue: ({ x }, { DstT }) => (DstT === "int32" || DstT === "int64" ? x.partialValue : undefined),
  movesOnly: true,
  lower({ x }, { SrcT, DstT, Truncate }) {
    if (SrcT !== DstT && (SrcT === "string" || DstT === "string"))
      throw unimplemented(`cannot cast ${SrcT} to ${DstT}.`);
    if (Truncate) throw unimplemented("Truncate is not supported.");
    return x.cast(DstT);
  },
  gradient: {
    saves: [],
    x: (upstream, _, { SrcT, DstT }) =>
      isInexact(SrcT) && isInexact(DstT) ? Cast({ x: upstream }, { DstT: SrcT }) : null,
  },
});
