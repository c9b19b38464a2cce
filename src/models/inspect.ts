// Summarises a model without reading its weights or running it.

import { isInexact } from "../core/dtypes.ts";
import type { Operation } from "../graph/graph.ts";
import { neededNodes, prune } from "../graph/prune.ts";
import { UnsupportedOp } from "../graph/unsupported.ts";
import { reachableNodes } from "../graph/walk.ts";
import { cutOf, describeSignatures, type ModelSignature } from "./model.ts";
import type { ModelFormat, ModelSource, Parameter } from "./source.ts";

/** It covers what the signatures and the initializers may run. */
export interface ModelSummary {
  readonly format: ModelFormat;
  readonly signatures: Readonly<Record<string, ModelSignature>>;
  readonly parameters: readonly Parameter[];
  /** The number of nodes of each op, in order of name. */
  readonly ops: ReadonlyMap<string, number>;
  /** The ops that cannot run, each with the reason where the op itself exists. */
  readonly unsupported: ReadonlyMap<string, string | undefined>;
}

/** The constants that hold weights, as opposed to shapes, axes and lone factors. */
export const constantParameters = (nodes: readonly Operation[]): Parameter[] =>
  nodes
    .filter(({ constant }) => constant && isInexact(constant.dtype) && constant.rank > 0)
    .map(({ name, outputs: [{ dtype, partialShape }] }) => ({ name, dtype, shape: partialShape }));

export async function inspectModel(source: ModelSource): Promise<ModelSummary> {
  const cut = cutOf(source, [...source.signatures.values()]);
  const ops = new Map<string, number>();
  const unsupported = new Map<string, string | undefined>();
  const reached = source.storedOps
    ? source.storedOps.map((stored) => ({ ...stored, reason: undefined }))
    : [...reachableNodes(prune(source.graph, cut))].map(({ type, op }) => ({
        type,
        isSupported: !(op instanceof UnsupportedOp),
        reason: op instanceof UnsupportedOp ? op.reason : undefined,
      }));
  for (const { type, isSupported, reason } of reached.sort(
    (a, b) => Number(a.type > b.type) - Number(a.type < b.type),
  )) {
    ops.set(type, (ops.get(type) ?? 0) + 1);
    if (!isSupported) unsupported.set(type, reason);
  }
  const nodes = neededNodes(source.graph, cut);
  const parameters = (await source.parameters?.(nodes)) ?? constantParameters(nodes);
  return { format: source.format, signatures: describeSignatures(source), parameters, ops, unsupported };
}
