// Hands every metric to an OpenTelemetry meter.

import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import {
  exportedName,
  type Labels,
  listeners,
  type MetricCell,
  type MetricListener,
  type MonitoringMetric,
  Sampler,
} from "../../core/metrics.ts";
import { checkOptions } from "../../core/options.ts";
import { missingPeer } from "../../core/peers.ts";
import { allMetrics } from "./collect.ts";

/** An instrument whose values a meter asks for. */
export interface ObservedInstrument {
  addCallback(callback: (result: { observe(value: number, labels: Labels): void }) => void): void;
  removeCallback(callback: (result: { observe(value: number, labels: Labels): void }) => void): void;
}

/** The part of OpenTelemetry's `Meter` that is used. */
export interface MeterLike {
  createObservableCounter(name: string, options: object): ObservedInstrument;
  createObservableGauge(name: string, options: object): ObservedInstrument;
  createHistogram(name: string, options: object): { record(value: number, labels: Labels): void };
}

export interface ExportOptions {
  /** By default, the meter `tensorloom` of the global provider, which must have been set. */
  readonly meter?: MeterLike;
}

/** An export that goes on until it is stopped. */
export interface MetricExport {
  stop(): void;
}

function observe(instrument: ObservedInstrument, metric: MonitoringMetric<MetricCell>): () => void {
  const report: Parameters<ObservedInstrument["addCallback"]>[0] = (result) => {
    for (const cell of metric.cells()) {
      const value = cell.value();
      // OpenTelemetry's values are numbers, so text goes in a label.
      if (typeof value === "string") result.observe(1, { ...cell.labels, value });
      else result.observe(Number(value), cell.labels);
    }
  };
  instrument.addCallback(report);
  return () => instrument.removeCallback(report);
}

async function globalMeter(): Promise<MeterLike> {
  const api = await import("@opentelemetry/api").catch(missingPeer("@opentelemetry/api", "Exporting metrics"));
  const meter = api.metrics.getMeter("tensorloom");
  if (meter !== api.createNoopMeter()) return meter;
  throw failedPrecondition("OpenTelemetry has no global meter provider yet. Set one first, or pass a meter.");
}

/**
 * Reports all metrics through OpenTelemetry, those defined later too. Counters and gauges are read when it collects. A
 * sampler becomes a histogram of the samples from now on.
 */
export async function exportToOpenTelemetry(options: ExportOptions = {}): Promise<MetricExport> {
  checkOptions("exportToOpenTelemetry", options, ["meter"]);
  const meter = options.meter ?? (await globalMeter());
  if (typeof meter.createHistogram !== "function") {
    throw invalidArgument("exportToOpenTelemetry: meter must be what a meter provider's getMeter gives.");
  }
  const histograms = new Map<Sampler, ReturnType<MeterLike["createHistogram"]>>();
  const undoings: (() => void)[] = [];
  const listener: MetricListener = {
    defined(metric) {
      const [name, about] = [exportedName(metric.name), { description: metric.description, unit: metric.unit }];
      if (metric instanceof Sampler) {
        const advice = { explicitBucketBoundaries: [...metric.buckets] };
        histograms.set(metric, meter.createHistogram(name, { ...about, advice }));
      } else {
        const create = metric.kind === "counter" ? meter.createObservableCounter : meter.createObservableGauge;
        undoings.push(observe(create.call(meter, name, about), metric));
      }
    },
    sampled: (metric, labels, value) => histograms.get(metric)?.record(value, labels),
  };
  for (const metric of allMetrics()) listener.defined(metric);
  listeners.add(listener);
  return {
    stop() {
      listeners.delete(listener);
      for (const undo of undoings.splice(0)) undo();
    },
  };
}
