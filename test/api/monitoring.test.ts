import { metrics } from "@opentelemetry/api";
import { PrometheusExporter, PrometheusSerializer } from "@opentelemetry/exporter-prometheus";
import { MeterProvider } from "@opentelemetry/sdk-metrics";
import { expect, onTestFinished, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectRejection, expectStatus } from "../support/expect.ts";

const { Counter, Gauge, Sampler, collect, exponentialBuckets, exportToOpenTelemetry } = tf.monitoring;

test("a counter has a cell for each combination of labels", () => {
  const counter = new Counter("/test/counter", { labels: ["a", "b"] });
  counter.getCell("x,y", "z").increaseBy();
  counter.getCell("x", "y,z").increaseBy(5);
  counter.getCell("x,y", "z").increaseBy(2);
  expect(collect().find(({ name }) => name === "/test/counter")?.points).toEqual([
    { labels: { a: "x,y", b: "z" }, value: 3 },
    { labels: { a: "x", b: "y,z" }, value: 5 },
  ]);
  expectStatus(() => counter.getCell("x"), "INVALID_ARGUMENT", /a,b/);
  expectStatus(() => counter.getCell("x", "y").increaseBy(-1), "INVALID_ARGUMENT");
  expectStatus(() => new Gauge("test/counter"), "ALREADY_EXISTS");
  expectStatus(() => new Counter("no spaces"), "INVALID_ARGUMENT");
});

test("a gauge keeps its type, and may ask a function", () => {
  const cell = new Gauge<string>("test.version", { initial: "" }).getCell();
  let version = "a";
  cell.set(() => version);
  version = "b";
  expect(cell.value()).toBe("b");
  expectStatus(() => cell.set(1 as never), "INVALID_ARGUMENT", /string/);
});

test("a sample on a limit falls in the bucket above", () => {
  expectStatus(() => new Sampler("test.sampler", [2, 1]), "INVALID_ARGUMENT", /rising/);
  const cell = new Sampler("test.sampler", exponentialBuckets(1, 2, 3)).getCell();
  for (const sample of [-1, 1, 3, 4, 9]) cell.add(sample);
  expectStatus(() => cell.add(Number.NaN), "INVALID_ARGUMENT");
  expect(cell.value()).toEqual({
    ...{ count: 5, sum: 16, sumSquares: 108, min: -1, max: 9 },
    ...{ bucketLimits: [1, 2, 4, Number.POSITIVE_INFINITY], bucketCounts: [1, 1, 1, 2] },
  });
});

/** Gives a function that tells how much a cell has grown since now. A sampler's cell grows by its samples. */
function watch(metric: string, ...labels: string[]): () => number {
  const read = (): number => {
    const { points } = collect().find(({ name }) => name === `tensorloom.${metric}`)!;
    const { value = 0 } = points.find((point) => `${Object.values(point.labels)}` === `${labels}`) ?? {};
    return typeof value === "object" ? value.count : Number(value);
  };
  const start = read();
  return () => read() - start;
}

test("traces, cache hits and bytes read are counted", async () => {
  const growths = [
    watch("function.traces"),
    watch("compile.duration", "trace"),
    watch("cache.lookups", "trace", "miss"),
    watch("cache.lookups", "trace", "hit"),
    watch("io.read", "ram"),
  ];
  const double = tf.function((x: tf.Tensor) => tf.add(x, x));
  for (const size of [1, 2, 1, 1, 2]) double(tf.ones([size]));
  await tf.io.gfile.writeFile("ram://counted", "1234567");
  await tf.io.gfile.readFile("ram://counted", { offset: 2 });
  expect(growths.map((growth) => growth())).toEqual([2, 2, 2, 3, 5]);
});

test("runs of sessions and of Keras models are timed", async () => {
  const growths = [watch("run.duration", "session", "OK"), watch("run.duration", "predict", "OK")];
  const graph = new tf.Graph();
  const one = graph.addOperation("Identity", [1]).outputs[0];
  const session = new tf.Session(graph);
  session.runSync(one);
  await session.run(one);
  await new tf.keras.Sequential([new tf.keras.layers.Dense(1)]).predict([[1]]);
  expect(growths.map((growth) => growth())).toEqual([2, 1]);
});

test("the global meter gets every kind of metric, until the export stops", async () => {
  await expectRejection(exportToOpenTelemetry(), "FAILED_PRECONDITION", /provider/);
  const reader = new PrometheusExporter({ preventServerStart: true });
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  onTestFinished(() => metrics.disable());
  const exported = await exportToOpenTelemetry();
  new Gauge<string>("/test/model", { initial: "" }).getCell().set("small");
  new Gauge<boolean>("test.ready", { initial: false }).getCell().set(true);
  const sizes = new Sampler("test.sizes", [10], { labels: ["of"] }).getCell("batch");
  sizes.add(4);
  exported.stop();
  sizes.add(5);
  const again = await exportToOpenTelemetry();
  onTestFinished(again.stop);

  const text = new PrometheusSerializer().serialize((await reader.collect()).resourceMetrics);
  expect(text).toMatch(/^test_model\{value="small".*\} 1$/m);
  expect(text).toMatch(/^test_ready\S* 1$/m);
  expect(text).toMatch(/^test_sizes_bucket\{of="batch".*le="10"\} 1$/m);
});
