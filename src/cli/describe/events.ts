// What a TensorBoard event file holds, tag by tag.

import { formatValues } from "../../core/format.ts";
import { withoutSecrets } from "../../core/secrets.ts";
import { decoding } from "../../formats/damage.ts";
import { readEvents } from "../../formats/events.ts";
import type { Summary_Value } from "../../formats/protos/event_pb.ts";
import { tensorFromProto } from "../../formats/tensor-proto.ts";
import { counted, type Description, table } from "../print.ts";

interface Series {
  readonly tag: string;
  readonly plugin: string;
  readonly firstStep: number;
  readonly lastStep: number;
  readonly count: number;
  readonly lastValue?: number;
}

/** TensorFlow 1's summaries name no plugin, and are told apart by their field. */
const PLUGIN_OF_FIELD: Readonly<Record<string, string>> = {
  simpleValue: "scalars",
  histo: "histograms",
  image: "images",
};

function scalarIn({ value }: Summary_Value): number | undefined {
  if (value.case === "simpleValue") return value.value;
  return value.case === "tensor" ? Number(tensorFromProto(value.value).item()) : undefined;
}

const seriesRow = ({ tag, plugin, count, firstStep, lastStep, lastValue }: Series): string[] => [
  tag,
  plugin,
  counted(count, "value"),
  `steps ${firstStep} to ${lastStep}`,
  lastValue === undefined ? "" : `last ${formatValues("float32", [], () => lastValue)}`,
];

export async function describeEvents(path: string): Promise<Description> {
  const byTag = new Map<string, Series>();
  let hasGraph = false;
  for await (const event of readEvents(path)) {
    const step = Number(event.step);
    hasGraph ||= event.what.case === "graphDef";
    for (const entry of event.what.case === "summary" ? event.what.value.value : []) {
      const plugin = entry.metadata?.pluginData?.pluginName ?? PLUGIN_OF_FIELD[entry.value.case ?? ""] ?? "unknown";
      const series = byTag.get(entry.tag) ?? { tag: entry.tag, plugin, firstStep: step, lastStep: step, count: 0 };
      const lastValue = series.plugin === "scalars" ? decoding(path, () => scalarIn(entry)) : undefined;
      byTag.set(entry.tag, { ...series, lastStep: step, count: series.count + 1, lastValue });
    }
  }
  const series = [...byTag.values()];
  return {
    json: () => ({ kind: "events", hasGraph, series }),
    lines: () => [
      `Event file ${withoutSecrets(path)}: ${counted(series.length, "tag")}${hasGraph ? " and a graph" : ""}`,
      ...table(series.map(seriesRow)),
    ],
  };
}
