import { memory } from "../../core/built-in-metrics.ts";
import {
  type GaugeValue,
  type Histogram,
  type Labels,
  type MetricCell,
  type MonitoringMetric,
  registry,
} from "../../core/metrics.ts";
import { blockCache } from "../../io/block-cache.ts";
import { processMemory } from "./memory.node.ts";

/** A metric and the values of its cells at one moment. */
export interface MetricSnapshot {
  readonly name: string;
  readonly kind: "counter" | "gauge" | "sampler";
  readonly description: string;
  readonly unit: string;
  readonly points: readonly { readonly labels: Labels; readonly value: GaugeValue | Histogram }[];
}

/** The memory gauges are set up on the first request for metrics. */
export function allMetrics(): MonitoringMetric<MetricCell>[] {
  const readers = { ...processMemory, block_cache: () => blockCache.heldBytes };
  for (const [kind, read] of Object.entries(readers)) memory.getCell(kind).set(read);
  return [...registry.values()];
}

/** The present values of all metrics, yours and the built-in ones. */
export function collect(): MetricSnapshot[] {
  return allMetrics().map((metric) => {
    const { name, kind, description, unit } = metric;
    const points = metric.cells().map((cell) => ({ labels: cell.labels, value: cell.value() }));
    return { name, kind, description, unit, points };
  });
}
