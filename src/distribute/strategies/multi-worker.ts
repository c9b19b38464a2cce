import { dtypes } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { runLater, type Suspendable } from "../../core/suspension.ts";
import { HostTensor, type Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { type ClusterOptions, joinRanks, type MpiCluster, type PendingResult } from "../cluster.ts";
import { checkMilliseconds } from "../milliseconds.ts";
import { launchedRank } from "../mpi/launch.ts";
import type { ExchangeKind } from "../reductions.ts";
import type { ReplicaGroup } from "./program.ts";
import { Strategy, type StrategyOptions } from "./strategy.ts";

export interface MultiWorkerOptions extends StrategyOptions, ClusterOptions {}

/** Runs one replica in each rank, directly on the program's variables. */
class RankGroup implements ReplicaGroup {
  readonly usesCopies = false;
  readonly #options: ClusterOptions;
  #joined: Promise<MpiCluster> | undefined;
  /** The variables that have been broadcast from rank 0. From then on, steps keep them equal. */
  equal = new WeakSet<Variable>();

  constructor(options: ClusterOptions) {
    this.#options = options;
  }

  get ranks(): Promise<MpiCluster> {
    this.#joined ??= joinRanks(this.#options);
    return this.#joined;
  }

  async broadcastVariables(variables: readonly Variable[]): Promise<void> {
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

  exchange([part]: readonly Tensor[], how: ExchangeKind, label: string): PendingResult[] {
    const started = this.ranks.then((ranks) => ranks.exchange(part, how, label));
    // A failure is reported when the step awaits the result.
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
  readonly #placement: RankGroup;

  constructor(options: MultiWorkerOptions = {}) {
    checkOptions("MultiWorkerMirroredStrategy", options, ["bytesPerPack", "timeoutMs"]);
    const [{ rank, size }, { timeoutMs }] = [launchedRank(), options];
    if (timeoutMs !== undefined) checkMilliseconds(timeoutMs, "timeoutMs");
    const placement = new RankGroup({ timeoutMs });
    super(placement, [rank], size, options);
    this.#placement = placement;
  }

  /** @internal */
  override beginRun(weights: readonly Variable[]): Promise<void> {
    this.#placement.equal = new WeakSet();
    return this.#placement.broadcastVariables(weights);
  }

  /** @internal */
  override async fromChief(read: () => Promise<Uint8Array> | Uint8Array): Promise<Uint8Array> {
    const bytes = this.isChief ? await read() : new Uint8Array();
    const own = new HostTensor("uint8", [bytes.length], bytes);
    const [pendingResult] = this.#placement.exchange([own], "gather", "a message from rank 0");
    return (await pendingResult()).host().rawBytes();
  }
}
