// Counters, gauges and samplers, and the registry that names them all.

import { alreadyExists, invalidArgument, resourceExhausted } from "./errors.ts";
import { checkOptions } from "./options.ts";

/** One value for each of a metric's labels, by the label's name. */
export type Labels = Readonly<Record<string, string>>;

export interface MonitoringOptions {
  readonly description?: string;
  /** The names of the labels. Each combination of their values has a cell of its own. */
  readonly labels?: readonly string[];
  /** As OpenTelemetry spells it, such as `s` or `By`. */
  readonly unit?: string;
}

/** The distribution of the samples in a sampler's cell. */
export interface Histogram {
  readonly count: number;
  readonly sum: number;
  readonly sumSquares: number;
  /** `Infinity` until there is a sample. */
  readonly min: number;
  /** `-Infinity` until there is a sample. */
  readonly max: number;
  /** The upper limit of each bucket, which lies outside it. The last is `Infinity`. */
  readonly bucketLimits: readonly number[];
  readonly bucketCounts: readonly number[];
}

export type GaugeValue = number | string | boolean;

/**
 * Limits the cells of one metric, so that a label with unbounded values, such as a request id, cannot fill the memory.
 */
const MAX_CELLS = 10_000;

/** Every metric, by name. */
export const registry = new Map<string, MonitoringMetric<MetricCell>>();

/** Notifies exporters. Samples are passed on one by one, because OpenTelemetry does not accept a finished histogram. */
export interface MetricListener {
  defined(metric: MonitoringMetric<MetricCell>): void;
  sampled(metric: Sampler, labels: Labels, value: number): void;
}

export const listeners = new Set<MetricListener>();

/** The value of a metric for one combination of labels. */
export interface MetricCell {
  readonly labels: Labels;
  value(): GaugeValue | Histogram;
}

/** A total that only grows. */
export interface CounterCell extends MetricCell {
  /** Adds 1 by default. */
  increaseBy(amount?: number): void;
  value(): number;
}

/** A value that is replaced. */
export interface GaugeCell<T extends GaugeValue = number> extends MetricCell {
  /** A function is called whenever the value is read. */
  set(value: T | (() => T)): void;
  value(): T;
}

/** A distribution of samples. */
export interface SamplerCell extends MetricCell {
  add(sample: number): void;
  value(): Histogram;
}

/** A named measurement. Its name is taken for the life of the process. */
export abstract class MonitoringMetric<Cell extends MetricCell> {
  readonly kind: "counter" | "gauge" | "sampler";
  readonly name: string;
  readonly description: string;
  readonly labels: readonly string[];
  readonly unit: string;
  readonly #cells = new Map<string, Cell>();

  protected constructor(kind: "counter" | "gauge" | "sampler", name: string, options: MonitoringOptions = {}) {
    checkOptions(`The metric ${String(name)}`, options, ["description", "labels", "unit"]);
    const { description = "", labels = [], unit = "" } = options;
    if (typeof name !== "string" || !/^\/?[a-z][\w./-]{0,253}$/i.test(name)) {
      throw invalidArgument(`A metric's name is a letter and then letters, digits or _./-, but is "${String(name)}".`);
    }
    const areNames = Array.isArray(labels) && labels.every((label) => typeof label === "string" && label !== "");
    if (!areNames || new Set(labels).size < labels.length) {
      throw invalidArgument(`The labels of the metric ${name} must be an array of distinct names.`);
    }
    if (registry.has(exportedName(name))) throw alreadyExists(`There is already a metric named ${name}.`);
    this.kind = kind;
    this.name = name;
    this.description = description;
    this.labels = [...labels];
    this.unit = unit;
  }

  /** The cell for these label values, in the labels' order. Keep the cell to avoid the look-up on a hot path. */
  getCell(...values: string[]): Cell {
    if (values.length !== this.labels.length || values.some((value) => typeof value !== "string")) {
      throw invalidArgument(`${this.name} needs a string for each of [${this.labels}], but got [${values}].`);
    }
    const key = JSON.stringify(values);
    const known = this.#cells.get(key);
    if (known) return known;
    if (this.#cells.size >= MAX_CELLS) {
      throw resourceExhausted(`${this.name} has ${MAX_CELLS} combinations of labels, and can take no more.`);
    }
    const cell = this.createCell(Object.freeze(Object.fromEntries(this.labels.map((name, i) => [name, values[i]]))));
    this.#cells.set(key, cell);
    return cell;
  }

  /** The cells that have been asked for so far. */
  cells(): Cell[] {
    return [...this.#cells.values()];
  }

  protected abstract createCell(labels: Labels): Cell;
}

/** TensorFlow's names begin with a slash, which OpenTelemetry's may not. */
export const exportedName = (name: string): string => name.replace(/^\//, "");

function register(metric: MonitoringMetric<MetricCell>): void {
  registry.set(exportedName(metric.name), metric);
  for (const listener of listeners) listener.defined(metric);
}

/** Counts things that happen. */
export class Counter extends MonitoringMetric<CounterCell> {
  constructor(name: string, options?: MonitoringOptions) {
    super("counter", name, options);
    register(this);
  }

  protected createCell(labels: Labels): CounterCell {
    let total = 0;
    return {
      labels,
      increaseBy: (amount = 1) => {
        if (!Number.isFinite(amount) || amount < 0) {
          throw invalidArgument(`The counter ${this.name} grows by a finite number from 0 up, not ${String(amount)}.`);
        }
        total += amount;
      },
      value: () => total,
    };
  }
}

export interface GaugeOptions<T extends GaugeValue = number> extends MonitoringOptions {
  /** The value of a cell that has not been set, which also fixes the gauge's type; 0 by default. */
  readonly initial?: T;
}

/** Holds the latest value of a number, a string or a boolean. */
export class Gauge<T extends GaugeValue = number> extends MonitoringMetric<GaugeCell<T>> {
  readonly #initial: T;

  constructor(name: string, { initial = 0 as T, ...options }: GaugeOptions<T> = {}) {
    super("gauge", name, options);
    if (!["number", "string", "boolean"].includes(typeof initial)) {
      throw invalidArgument(`The gauge ${name} must hold a number, a string or a boolean.`);
    }
    this.#initial = initial;
    register(this);
  }

  protected createCell(labels: Labels): GaugeCell<T> {
    let current: T | (() => T) = this.#initial;
    const checked = (value: T): T => {
      if (typeof value === typeof this.#initial) return value;
      throw invalidArgument(`The gauge ${this.name} holds a ${typeof this.#initial}, but got a ${typeof value}.`);
    };
    return {
      labels,
      set: (value) => {
        current = typeof value === "function" ? value : checked(value);
      },
      value: () => (typeof current === "function" ? checked(current()) : current),
    };
  }
}

/** Counts samples in buckets. A sample that equals a limit falls in the bucket above it, as in TensorFlow. */
export class Sampler extends MonitoringMetric<SamplerCell> {
  /** The limits between buckets, in rising order. */
  readonly buckets: readonly number[];

  constructor(name: string, buckets: readonly number[], options?: MonitoringOptions) {
    super("sampler", name, options);
    const rises = (limit: number, i: number): boolean => Number.isFinite(limit) && (i === 0 || limit > buckets[i - 1]);
    if (!Array.isArray(buckets) || buckets.length === 0 || !buckets.every(rises)) {
      throw invalidArgument(`The buckets of ${name} must be finite numbers in rising order, but are [${buckets}].`);
    }
    this.buckets = [...buckets];
    register(this);
  }

  protected createCell(labels: Labels): SamplerCell {
    const bucketLimits = [...this.buckets, Number.POSITIVE_INFINITY];
    const bucketCounts = bucketLimits.map(() => 0);
    const totals = { count: 0, sum: 0, sumSquares: 0, min: Number.POSITIVE_INFINITY, max: Number.NEGATIVE_INFINITY };
    return {
      labels,
      add: (sample) => {
        if (!Number.isFinite(sample)) {
          throw invalidArgument(`A sample of ${this.name} must be a finite number, but is ${String(sample)}.`);
        }
        let bucket = 0;
        while (sample >= bucketLimits[bucket]) bucket++;
        bucketCounts[bucket]++;
        totals.count++;
        totals.sum += sample;
        totals.sumSquares += sample * sample;
        totals.min = Math.min(totals.min, sample);
        totals.max = Math.max(totals.max, sample);
        for (const listener of listeners) listener.sampled(this, labels, sample);
      },
      value: () => ({ ...totals, bucketLimits: [...bucketLimits], bucketCounts: [...bucketCounts] }),
    };
  }
}

const MAX_BUCKETS = 10_000;

/** `count` limits for a sampler: `scale`, `scale * growthFactor`, and so on. */
export function exponentialBuckets(scale: number, growthFactor: number, count: number): number[] {
  if (!(scale > 0 && growthFactor > 1 && Number.isInteger(count) && count > 0 && count <= MAX_BUCKETS)) {
    throw invalidArgument(
      `exponentialBuckets needs a scale above 0, a growth factor above 1 and a count from 1 to ${MAX_BUCKETS}, ` +
        `but got ${scale}, ${growthFactor} and ${count}.`,
    );
  }
  return Array.from({ length: count }, (_, i) => scale * growthFactor ** i);
}
