import { selection } from "../backends/selection.ts";
import { isFloat } from "../core/dtypes.ts";
import { blank } from "../core/elements.ts";
import { invalidArgument } from "../core/errors.ts";
import { formatShape, type Shape, UNKNOWN } from "../core/shape.ts";
import { encodeText } from "../core/text.ts";
import * as tf from "../index.ts";
import { writeFile } from "../io/files.ts";
import { type ModelCallOptions, type PreparedCall, prepareCall } from "./call.ts";
import { resolveName, type Specs, splitName } from "./inputs.ts";
import { counted, print, printJson, table } from "./print.ts";

interface BenchOptions extends ModelCallOptions {
  readonly batch: number;
  readonly shape?: string[];
  readonly runs?: number;
  readonly profile?: boolean;
  readonly trace?: string;
  readonly json?: boolean;
}

const TIME_BUDGET_MILLISECONDS = 3000;
const MIN_RUNS = 5;
/** Untimed runs after the first, which let the JavaScript engine and the threads warm up. */
const WARM_UP_RUNS = 2;

function parseShape(argument: string, specs: Specs): [name: string, shape: Shape] {
  const [given, sizes] = splitName(argument);
  const name = resolveName(given, specs);
  if (!Object.hasOwn(specs, name)) {
    throw invalidArgument(`--shape names ${name}, but the inputs are: ${Object.keys(specs).join(", ")}.`);
  }
  if (!/^(\d+(,\d+)*)?$/.test(sizes)) throw invalidArgument(`--shape needs sizes like 1,224,224,3, but got ${sizes}.`);
  return [name, sizes ? sizes.split(",").map(Number) : []];
}

/** Generates an input. Floats are uniform in [0, 1). Integers are zeros, since they may be indices. */
function generateInput(name: string, spec: tf.TensorSpec, batch: number, chosen?: Shape): tf.Tensor {
  const { dtype } = spec;
  if (dtype === "string") throw invalidArgument(`The input ${name} is ${spec}, so give it a value, as ${name}=FILE.`);
  const shape = chosen ?? spec.shape?.map((size, axis) => (size === UNKNOWN && axis === 0 ? batch : size));
  if (!shape || shape.includes(UNKNOWN)) {
    throw invalidArgument(`The input ${name} is ${spec}, so give its sizes, as --shape ${name}=1,2,3, or a value.`);
  }
  return isFloat(dtype) ? tf.random.uniform(shape, { dtype, seed: 1 }) : blank(dtype, shape);
}

function generateInputs(
  { specs, given }: PreparedCall,
  { batch, shape = [] }: BenchOptions,
): Record<string, tf.Tensor> {
  const shapes = new Map(shape.map((argument) => parseShape(argument, specs)));
  const missing = Object.entries(specs).filter(([name]) => !Object.hasOwn(given, name));
  return Object.fromEntries(missing.map(([name, spec]) => [name, generateInput(name, spec, batch, shapes.get(name))]));
}

async function time(runOnce: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await runOnce();
  return performance.now() - start;
}

async function measure(runOnce: () => Promise<unknown>, runs: number | undefined) {
  const first = await time(runOnce);
  for (let i = 0; i < WARM_UP_RUNS; i++) await runOnce();
  const times: number[] = [];
  const deadline = performance.now() + TIME_BUDGET_MILLISECONDS;
  while (times.length < (runs ?? MIN_RUNS) || (!runs && performance.now() < deadline)) times.push(await time(runOnce));
  times.sort((a, b) => a - b);
  const quantile = (share: number): number => times[Math.ceil(share * times.length) - 1];
  return { runs: times.length, milliseconds: { first, min: times[0], median: quantile(0.5), p90: quantile(0.9) } };
}

async function profileOf(runOnce: () => Promise<unknown>): Promise<tf.profiler.Profile> {
  tf.profiler.start();
  await runOnce();
  return tf.profiler.stop();
}

/** Times a model. Profiling uses a separate run, so that it does not affect the times. */
export async function bench(model: string, inputArguments: readonly string[], options: BenchOptions): Promise<void> {
  const call = await prepareCall(model, inputArguments, options);
  const inputs = { ...generateInputs(call, options), ...call.given };
  const runOnce = () => call.run(inputs);
  const { runs, milliseconds: measured } = await measure(runOnce, options.runs);
  const milliseconds = { load: call.loadMilliseconds, ...measured };
  const profile = options.profile || options.trace ? await profileOf(runOnce) : undefined;
  if (profile && options.trace) await writeFile(options.trace, encodeText(profile.trace()));

  const shown = options.profile ? profile : undefined;
  const { name: backend, threads } = selection();
  const described = Object.entries(inputs).flatMap(([name, value]) =>
    value instanceof tf.Tensor ? { name, dtype: value.dtype, shape: value.dims } : [],
  );
  if (options.json)
    return printJson({ backend, threads, inputs: described, runs, milliseconds, kernels: shown?.kernels });
  const rows = [
    ["back end", `${backend}, ${counted(threads, "thread")}`],
    ...described.map(({ name, dtype, shape }) => ["input", `${name}: ${dtype} ${formatShape(shape)}`]),
    ["runs", `${runs}`],
    ...Object.entries(milliseconds).map(([label, value]) => [label, `${value.toFixed(3)} ms`]),
  ];
  print([...table(rows, ""), ...(shown ? ["", ...shown.table().split("\n")] : [])]);
}
