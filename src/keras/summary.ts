// The table that `model.summary()` prints.

import { dtypes } from "../core/dtypes.ts";
import { checkOptions } from "../core/options.ts";
import type { Shape } from "../core/shape.ts";
import type { Variable } from "../ops/state/variable.ts";
import type { BaseLayer } from "./layers/base-layer.ts";
import { type Layer, outputShapesOf } from "./layers/layer.ts";
import type { Network } from "./network.ts";
import { classNameOf, classOf } from "./serialization.ts";
import { kerasTensorsIn } from "./symbolic.ts";

export interface ModelSummaryOptions {
  /** Called with each line; `console.log` by default. */
  readonly printFn?: (line: string) => void;
  /** Whether the layers of nested models are listed too. */
  readonly expandNested?: boolean;
  /** Whether a column says which layers are trainable. */
  readonly showTrainable?: boolean;
}

const networkOf = (model: BaseLayer): Network | undefined => (model as { network?: Network }).network;
const formatCount = (count: number): string => count.toLocaleString("en-US");
const countOf = (weights: readonly Variable[]): number => weights.reduce((sum, { size }) => sum + size, 0);
const formatShape = (shape: Shape): string => `(${shape.map((size) => (size < 0 ? "null" : size)).join(", ")})`;

function formatTotal(weights: readonly Variable[]): string {
  const bytes = weights.reduce((sum, { size, dtype }) => sum + size * dtypes[dtype].bytes, 0);
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${formatCount(countOf(weights))} (${(bytes / 1024 ** power).toFixed(2)} ${["B", "KB", "MB", "GB"][power]})`;
}

function rowsOf(model: BaseLayer, options: ModelSummaryOptions, indent = ""): string[][] {
  const network = networkOf(model);
  return (network?.layers ?? model.innerLayers().all).flatMap((layer: Layer) => {
    const calls = network?.calls.filter((call) => call.layer === layer) ?? [];
    const shapes =
      calls.length > 0 ? kerasTensorsIn(calls[0].output).map(({ staticShape }) => staticShape) : outputShapesOf(layer);
    const parents = calls.flatMap((call) => network?.parentsOf(call) ?? []).map(({ layer }) => layer.name);
    const row = [
      `${indent}${layer.name} (${classNameOf(classOf(layer))})`,
      shapes?.map(formatShape).join(", ") ?? "?",
      layer.built ? formatCount(countOf(layer.weights)) : "0 (unbuilt)",
      [...new Set(parents)].join(", "),
      layer.weights.length === 0 ? "-" : layer.trainable ? "Y" : "N",
    ];
    return [row, ...(options.expandNested && "summary" in layer ? rowsOf(layer, options, `${indent}  `) : [])];
  });
}

export function summarize(model: BaseLayer, options: ModelSummaryOptions): void {
  checkOptions("summary", options, ["printFn", "expandNested", "showTrainable"]);
  const { printFn = console.log, showTrainable } = options;
  const isShown = [true, true, true, networkOf(model) !== undefined, showTrainable];
  const table = [["Layer (type)", "Output shape", "Params", "Connected to", "Trainable"], ...rowsOf(model, options)];
  const widths = isShown.map((_, column) => table.reduce((width, row) => Math.max(width, row[column].length), 0));
  const [header, ...rows] = table.map((row) =>
    row
      .map((cell, column) => (column === 2 ? cell.padStart(widths[column]) : cell.padEnd(widths[column])))
      .filter((_, column) => isShown[column])
      .join("   "),
  );
  const rule = "-".repeat(header.length);
  const lines = [
    ...[`Model: "${model.name}"`, rule, header, rule, ...rows, rule],
    `Total params: ${formatTotal(model.weights)}`,
    `Trainable params: ${formatTotal(model.trainableWeights)}`,
    `Non-trainable params: ${formatTotal(model.nonTrainableWeights)}`,
  ];
  for (const line of lines) printFn(line.trimEnd());
}
