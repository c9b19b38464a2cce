export {
  Counter,
  type CounterCell,
  exponentialBuckets,
  Gauge,
  type GaugeCell,
  type GaugeOptions,
  type GaugeValue,
  type Histogram,
  type Labels,
  type MetricCell,
  MonitoringMetric,
  type MonitoringOptions,
  Sampler,
  type SamplerCell,
} from "../../core/metrics.ts";
export { collect, type MetricSnapshot } from "./collect.ts";
export * from "./open-telemetry.ts";
