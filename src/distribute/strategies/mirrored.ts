import { checkOptions } from "../../core/options.ts";
import { onHost } from "../../core/pending.ts";
import { readInOrder } from "../../core/queue.ts";
import { runLater, type Suspendable } from "../../core/suspension.ts";
import type { Tensor } from "../../core/tensor.ts";
import { deviceSettings } from "../../graph/devices.ts";
import { gpuDevices } from "../../graph/placement.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { AssignVariableOp, ReadVariableOp } from "../../ops/state/variables.ts";
import type { VariableView } from "../../ops/state/views.ts";
import type { PendingResult } from "../cluster.ts";
import { ParallelHandler } from "../parallel/handler.ts";
import type { ParallelTensor } from "../parallel/tensor.ts";
import type { ExchangeKind } from "../reductions.ts";
import type { ReplicaGroup } from "./program.ts";
import { Strategy, type StrategyOptions } from "./strategy.ts";

export interface MirroredOptions extends StrategyOptions {
  /** One for each replica. By default the GPU if there is one, and else all the logical CPUs. */
  readonly devices?: readonly string[];
}

/** A variable's copy on the parallel device. */
interface Mirror {
  readonly handle: ParallelTensor;
  /** The variable's value, by identity, when the mirror was last equal to it. */
  matches?: Tensor;
  /** The variable's value when the current step began. */
  began?: Tensor;
}

const heldBy = (variable: Variable): Tensor | undefined => (variable.hasArrived ? variable.host() : undefined);

/**
 * Runs replicas on local devices. Steps use mirrors, so the program's variables can be read, set and saved at any time.
 */
class DeviceGroup implements ReplicaGroup {
  readonly usesCopies = true;
  readonly parallel: ParallelHandler;
  readonly #mirrors = new WeakMap<Variable, Mirror>();

  constructor(devices: readonly string[]) {
    this.parallel = new ParallelHandler(devices);
  }

  #mirrorOf(variable: Variable): Mirror {
    const { name, dtype, partialShape: shape } = variable;
    if (!this.#mirrors.has(variable))
      this.#mirrors.set(variable, { handle: this.parallel.createVariable(name, { dtype, shape }) });
    return this.#mirrors.get(variable) as Mirror;
  }

  async broadcastVariables(variables: readonly Variable[]): Promise<void> {
    const noted = readInOrder(() => {
      for (const variable of variables) this.#mirrorOf(variable).began = heldBy(variable);
    });
    for (const variable of variables) {
      const mirror = this.#mirrorOf(variable);
      if (!mirror.matches || mirror.matches !== heldBy(variable))
        AssignVariableOp({ resource: mirror.handle, value: variable.read() });
      // A step that fails may leave the mirror half changed.
      mirror.matches = undefined;
    }
    await noted;
  }

  handleOf(variable: Variable, index: number): Tensor {
    return this.#mirrorOf(variable).handle.components[index];
  }

  runEach<T>(work: (index: number) => Suspendable<T>): Promise<T[]> {
    return this.parallel.eachAwaited(work);
  }

  exchange(parts: readonly Tensor[], how: ExchangeKind): PendingResult[] {
    return this.parallel.combine(parts, how).map((result) => async () => result);
  }

  async collect(written: readonly Variable[], used: readonly Variable[], view: VariableView): Promise<void> {
    const reads = written.map((variable) =>
      ReadVariableOp({ resource: this.handleOf(variable, 0) }, { dtype: variable.dtype }),
    );
    const values = await runLater(onHost(reads));
    // The view applies what the program did during the step to these values, and the next step broadcasts the result.
    await readInOrder(() => {
      const untouched = new Set(used.filter((variable) => this.#mirrorOf(variable).began === heldBy(variable)));
      view.enter(() => written.map((variable, i) => variable.assign(values[i])));
      for (const variable of untouched) this.#mirrorOf(variable).matches = heldBy(variable);
    });
  }
}

/** Trains one replica on each of some devices of this program: logical CPUs, the GPU, or those of a remote cluster. */
export class MirroredStrategy extends Strategy {
  /** The full names of the replicas' devices. */
  readonly devices: readonly string[];
  readonly #isDefault: boolean;

  constructor(options: MirroredOptions = {}) {
    checkOptions("MirroredStrategy", options, ["devices", "bytesPerPack"]);
    const defaults = gpuDevices().length > 0 ? gpuDevices() : deviceSettings.cpus;
    const placement = new DeviceGroup(options.devices ?? defaults.map(String));
    const devices = placement.parallel.components.map(String);
    super(placement, [...devices.keys()], devices.length, options);
    [this.devices, this.#isDefault] = [devices, `${devices}` === `${defaults[0]}`];
  }

  /** @internal */
  override get changesNothing(): boolean {
    return this.#isDefault;
  }
}
