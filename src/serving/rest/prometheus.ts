// The process's metrics in Prometheus's text format.

import { collect, type MetricSnapshot } from "../../api/monitoring/collect.ts";
import type { Labels } from "../../core/metrics.ts";

const escaped = (text: string): string => text.replace(/\\/g, "\\\\").replace(/\n/g, "\\n");

function sample(name: string, labels: Labels, value: number): string {
  const pairs = Object.entries(labels).map(
    ([key, text]) => `${key.replace(/^\d|\W/g, "_")}="${escaped(text).replaceAll('"', '\\"')}"`,
  );
  return `${name}${pairs.length > 0 ? `{${pairs}}` : ""} ${numberText(value)}`;
}

const numberText = (value: number): string =>
  String(value)
    .replace(/^Infinity/, "+Inf")
    .replace("Infinity", "Inf");

function linesOf({ name: given, kind, description, points }: MetricSnapshot): string[] {
  // TensorFlow Serving turns slashes into colons, and adds no suffix.
  const suffix = kind === "counter" && !given.startsWith("/") ? "_total" : "";
  const name = given.replaceAll("/", ":").replace(/[.-]/g, "_") + suffix;
  const samples = points.flatMap(({ labels, value }) => {
    if (typeof value === "string") return sample(name, { ...labels, value }, 1);
    if (typeof value !== "object") return sample(name, labels, Number(value));
    let total = 0;
    const buckets = value.bucketLimits.map((limit, i) => {
      total += value.bucketCounts[i];
      return sample(`${name}_bucket`, { ...labels, le: numberText(limit) }, total);
    });
    return [...buckets, sample(`${name}_sum`, labels, value.sum), sample(`${name}_count`, labels, value.count)];
  });
  const type = kind === "sampler" ? "histogram" : kind;
  return [`# HELP ${name} ${escaped(description)}`, `# TYPE ${name} ${type}`, ...samples];
}

export const prometheusPage = (): string => `${collect().flatMap(linesOf).join("\n")}\n`;
