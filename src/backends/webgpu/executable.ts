// Makes a program callable on the GPU. A call returns at once, with tensors whose kernels may not have run yet.

import type { Executable } from "../../compiler/interpreter/interpret.ts";
import type { Program } from "../../compiler/primitives.ts";
import { bufferOf } from "../../compiler/schedule/fusion.ts";
import { type Check, NO_FAULT } from "../../compiler/schedule/legalize.ts";
import type { Value } from "../../compiler/value.ts";
import { reinterpretStorage, type TypedArray } from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import { LruCache } from "../../core/lru.ts";
import { isOnDevice } from "../../core/residence.ts";
import { HostTensor } from "../../core/tensor.ts";
import { noteCpuPlacement } from "../accelerator.ts";
import { prepare } from "../executable.ts";
import { findHostPart, type HostPart } from "./host-part.ts";
import { planForGpu } from "./plan.ts";
import { type Operands, Runner } from "./runner.ts";
import { DeviceTensor, type Holding } from "./tensor.ts";
import { Verdict } from "./verdict.ts";

/** The tensor's memory, under the value's dtype and shape. */
function viewAs({ dtype, shape }: Value, tensor: HostTensor): HostTensor {
  if (tensor instanceof DeviceTensor) return new DeviceTensor(dtype, shape, tensor.holding);
  if (tensor.dtype === dtype) return tensor.withShape(shape);
  return new HostTensor(dtype, shape, reinterpretStorage(tensor.storage as TypedArray, dtype));
}

const download = async (tensor: HostTensor): Promise<HostTensor> =>
  tensor instanceof DeviceTensor ? tensor.download() : tensor;

async function judge(fail: Check["fail"], position: HostTensor, badIndices: HostTensor): Promise<void> {
  // The bad indices may be an operand, which its owner must not free meanwhile.
  badIndices.keep();
  const at = (await download(position)).storage[0] as number;
  if (at !== NO_FAULT) throw fail(await download(badIndices), at);
}

const holdingOf = (tensor: HostTensor): Holding | undefined =>
  tensor instanceof DeviceTensor ? tensor.holding : undefined;

/** All of a program on the GPU, but for the checks that are `madeElsewhere`. */
export function compileForGpu(program: Program, operands: Operands, madeElsewhere?: HostPart["checks"]): Executable {
  const plan = planForGpu(program, madeElsewhere);
  const [setup, main] = [plan.setup, plan.main].map((schedule) => new Runner(schedule, operands));
  const inputIndices = new Map(program.inputs.map((value, index) => [value, index]));
  let ready: { weights: readonly unknown[]; results: Map<Value, HostTensor> } | undefined;

  return (inputs) => {
    let results = new Map<Value, HostTensor>();
    const find = (value: Value): HostTensor => {
      if (value.primitive.kind === "constant") return value.primitive.tensor;
      return results.get(value) ?? ready?.results.get(value) ?? inputs[inputIndices.get(value) as number];
    };
    const run = (runner: Runner, checks: readonly Check[]): Map<Value, HostTensor> => {
      const given = runner.schedule.given.map(find);
      const holdings = runner.run(given);
      results = new Map(
        runner.schedule.results.map((value, i) => [value, new DeviceTensor(value.dtype, value.shape, holdings[i])]),
      );
      const stored = (value: Value): HostTensor => viewAs(value, find(bufferOf(value)));
      const verdict = Verdict.after(
        given.map((tensor) => holdingOf(tensor)?.verdict),
        checks.map(({ fail, position, badIndices }) => judge(fail, stored(position), stored(badIndices))),
      );
      for (const holding of holdings) holding.verdict = verdict;
      return results;
    };

    const weights = plan.setup.given.map(find).map((tensor) => holdingOf(tensor) ?? tensor.storage);
    if (!ready?.weights.every((weight, i) => weight === weights[i])) {
      ready = { weights, results: run(setup, []) };
      // A result may be an output too, and its receiver must not free it.
      for (const tensor of ready.results.values()) tensor.keep();
    }
    run(main, plan.checks);
    operands.memory.device.endPlan();
    return program.outputs.map((output, i) =>
      output.size === 0 ? blank(output.dtype, output.shape) : viewAs(output, find(plan.outputs[i])),
    );
  };
}

/** Ways in which one program's inputs may be spread between the two memories. */
const MAX_VARIANTS = 16;

/** The program on the GPU, but for its part that is better left on the CPU. */
export function placeOnGpu(program: Program, operands: Operands): Executable {
  const [byResidence, byPart] = [1, 2].map(() => new LruCache<string, Executable>(MAX_VARIANTS));
  const divide = ({ isOutput, checks, program: onHost }: HostPart): Executable => {
    const host = onHost.outputs.length > 0 ? prepare(onHost) : undefined;
    const device = compileForGpu(
      { ...program, outputs: program.outputs.filter((_, i) => !isOutput[i]) },
      operands,
      checks,
    );
    return (inputs) => {
      if (host) noteCpuPlacement(() => "scalars, shapes and index checks");
      const near = (host?.(inputs) ?? []).values();
      const far = device(inputs).values();
      return isOutput.map((isNear) => (isNear ? near : far).next().value as HostTensor);
    };
  };
  return (inputs) => {
    const residences = inputs.map(isOnDevice);
    const key = residences.map(Number).join("");
    let executable = byResidence.get(key);
    if (!executable) {
      const part = findHostPart(program, residences);
      executable = byResidence.set(key, byPart.get(part.key) ?? byPart.set(part.key, divide(part)));
    }
    return executable(inputs);
  };
}
