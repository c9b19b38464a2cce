import { dtypes } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { runLater, type Suspendable } from "../../core/suspension.ts";
import { HostTensor, type Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { type Arrival, type ClusterOptions, joinRanks, type Ranks } from "../cluster.ts";
import { checkMilliseconds } from "../milliseconds.ts";
import { launchedPlace } from "../mpi/launch.ts";
import type { Joining } from "../reductions.ts";
import type { Placement } from "./program.ts";
import { Strategy, type StrategyOptions } from "./strategy.ts";

export interface MultiWorkerOptions extends StrategyOptions, ClusterOptions {}

/** One replica in each rank. It works on the program's own variables. */
class OnRanks implements Placement {
  readonly usesCopies = false;
  readonly #options: ClusterOptions;
  #joined: Promise<Ranks> | undefined;
  /** The variables that all ranks have got from rank 0. From then on, steps keep them equal. */
  equal = new WeakSet<Variable>();

  constructor(options: ClusterOptions) {
    this.#options = options;
  }

  get ranks(): Promise<Ranks> {
    this.#joined ??= joinRanks(this.#options);
    return this.#joined;
  }

  async spread(variables: readonly Variable[]): Promise<void> {
    const ranks = await this.ranks;
    for (const variable of variables) {
      if (this.equal.has(variable) || !dtypes[variable.dtype].array) continue;
      variable.assign(await ranks.share(variable.read(), 0, "the broadcast of a variable"));
      this.equal.add(variable);
    }
  }

  handleOf({ handle }: Variable): Tensor {
    return handle;
  }

  async runEach<T>(work: (index: number) => Suspendable<T>): Promise<T[]> {
    return [await runLater(work(0))];
  }

  exchange([part]: readonly Tensor[], how: Joining, label: string): Arrival[] {
    const started = this.ranks.then((ranks) => ranks.exchange(part, how, label));
    // A failure is an error of the wait, if the step gets that far.
    started.catch(() => {});
    return [async () => (await started)()];
  }

  async collect(): Promise<void> {}
}

/**
 * Trains one replica in each of the processes that `mpirun` or `srun` has started, and connects to them on first use.
 * In a process that was started alone, it changes nothing.
 */
export class MultiWorkerMirroredStrategy extends Strategy {
  readonly #placement: OnRanks;

  constructor(options: MultiWorkerOptions = {}) {
    checkOptions("MultiWorkerMirroredStrategy", options, ["bytesPerPack", "timeoutMs"]);
    const [{ rank, size }, { timeoutMs }] = [launchedPlace(), options];
    if (timeoutMs !== undefined) checkMilliseconds(timeoutMs, "timeoutMs");
    const placement = new OnRanks({ timeoutMs });
    super(placement, [rank], size, options);
    this.#placement = placement;
  }

  /** @internal */
  override beginRun(weights: readonly Variable[]): Promise<void> {
    this.#placement.equal = new WeakSet();
    return this.#placement.spread(weights);
  }

  /** @internal */
  override async fromChief(read: () => Promise<Uint8Array> | Uint8Array): Promise<Uint8Array> {
    const bytes = this.isChief ? await read() : new Uint8Array();
    const own = new HostTensor("uint8", [bytes.length], bytes);
    const [arrival] = this.#placement.exchange([own], "gather", "a message from rank 0");
    return (await arrival()).host().rawBytes();
  }
}
