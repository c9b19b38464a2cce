import { type DType, dtypes, isFloat } from "../core/dtypes.ts";
import { failedPrecondition, invalidArgument, unimplemented } from "../core/errors.ts";
import { checkOptions } from "../core/options.ts";
import type { HostTensor, Tensor } from "../core/tensor.ts";
import { Cast } from "../ops/math/cast.ts";
import { checkMilliseconds } from "./milliseconds.ts";
import { allGather, allReduce, broadcast } from "./mpi/collectives.node.ts";
import { joinWorld } from "./mpi/join.node.ts";
import { launchedRank } from "./mpi/launch.ts";
import type { Collective, World } from "./mpi/world.node.ts";
import {
  type CollectiveReduceOp,
  checkReduction,
  checkTensor,
  combinerOf,
  type ExchangeKind,
  finish,
} from "./reductions.ts";

export interface ClusterOptions {
  /** How long a rank waits for the others, to connect and in each collective. 300,000 by default. */
  readonly timeoutMs?: number;
}

export interface BroadcastOptions {
  /** The rank whose tensor is sent to all. 0 by default. */
  readonly root?: number;
}

/**
 * The processes that `mpirun` or `srun` has started together. Every rank must call the same collectives in the same
 * order; it need not await one before it starts the next.
 */
export interface Cluster {
  /** From 0 to `size - 1`. */
  readonly rank: number;
  readonly size: number;
  /** Combines the ranks' tensors, element by element, and gives all of them the result. */
  allReduce<D extends DType>(tensor: Tensor<D>, op?: CollectiveReduceOp): Promise<Tensor<D>>;
  /** One rank's tensor. The others pass any tensor of its dtype and shape. */
  broadcast<D extends DType>(tensor: Tensor<D>, options?: BroadcastOptions): Promise<Tensor<D>>;
  /** The ranks' tensors, joined along the first axis, in which they may differ. Scalars become a vector. */
  allGather<D extends DType>(tensor: Tensor<D>): Promise<Tensor<D>>;
  /** Waits until every rank has called it. */
  barrier(): Promise<void>;
  /** Leaves the job permanently, after notifying the other ranks. This also happens when the program ends. */
  close(): Promise<void>;
}

/** A collective in progress. Calling the function waits for its result, and polls at full speed. */
export type PendingResult = () => Promise<Tensor>;

export class MpiCluster implements Cluster {
  readonly rank: number;
  readonly size: number;
  /** The MPI job; `undefined` in a process that was started alone. */
  readonly world: World | undefined;
  isClosed = false;

  constructor(world?: World) {
    this.world = world;
    [this.rank, this.size] = [world?.mpi.rank ?? 0, world?.mpi.size ?? 1];
  }

  #openWorld(label: string): World | undefined {
    if (this.isClosed) throw failedPrecondition(`${label}: the cluster is closed.`);
    return this.world;
  }

  #start(tensor: Tensor, label: string, plan: (world: World, value: HostTensor) => Collective<Tensor>): PendingResult {
    const world = this.#openWorld(label);
    if (!dtypes[tensor.dtype].array)
      throw unimplemented(`${label}: ${tensor.dtype} tensors cannot pass between ranks.`);
    if (!world) return () => tensor.settled();
    const result = world.start(async () => plan(world, await tensor.settled()));
    return () => world.poller.pollEagerly(result);
  }

  /** Starts a collective in the background. All ranks must pass the same `label`. */
  exchange(tensor: Tensor, how: ExchangeKind, label: string): PendingResult {
    return this.#start(tensor, label, (world, value) =>
      how === "gather" ? allGather(world, value, label) : allReduce(world, value, how, label),
    );
  }

  share(tensor: Tensor, root: number, label: string): Promise<Tensor> {
    return this.#start(tensor, label, (world, value) => broadcast(world, value, root, label))();
  }

  async allReduce<D extends DType>(tensor: Tensor<D>, op: CollectiveReduceOp = "sum"): Promise<Tensor<D>> {
    const value = checkTensor(tensor, "allReduce");
    checkReduction(value, op, "allReduce");
    const combined = await this.exchange(widenForMean(value, op), combinerOf(op), `allReduce (${op})`)();
    return castTo(finish(combined, op, this.size), value.dtype) as Tensor<D>;
  }

  async broadcast<D extends DType>(tensor: Tensor<D>, options: BroadcastOptions = {}): Promise<Tensor<D>> {
    checkOptions("broadcast", options, ["root"]);
    const { root = 0 } = options;
    if (!Number.isInteger(root) || root < 0 || root >= this.size)
      throw invalidArgument(`broadcast: root must be a rank from 0 to ${this.size - 1}, but is ${root}.`);
    return (await this.share(checkTensor(tensor, "broadcast"), root, `broadcast (root ${root})`)) as Tensor<D>;
  }

  async allGather<D extends DType>(tensor: Tensor<D>): Promise<Tensor<D>> {
    const all = await this.exchange(checkTensor(tensor, "allGather"), "gather", "allGather")();
    return (all.rank === 0 ? all.host().withShape([1]) : all) as Tensor<D>;
  }

  async barrier(): Promise<void> {
    const world = this.#openWorld("barrier");
    // The consistency check before each collective already acts as a barrier.
    await world?.poller.pollEagerly(world.start(async () => ({ description: "barrier", run: async () => {} })));
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.world?.leave();
  }
}

const castTo = (x: Tensor, dtype: DType): Tensor => (x.dtype === dtype ? x : Cast({ x }, { DstT: dtype }));

/** Widens the input of a mean, since the sum of narrow numbers may overflow where their mean does not. */
const widenForMean = (x: Tensor, op: CollectiveReduceOp): Tensor =>
  op === "mean" && dtypes[x.dtype].bytes <= 2 ? castTo(x, isFloat(x.dtype) ? "float32" : "int32") : x;

let joined: Promise<MpiCluster> | undefined;

export async function joinRanks(options: ClusterOptions = {}): Promise<MpiCluster> {
  checkOptions("connect", options, ["timeoutMs"]);
  const [place, timeoutMs] = [launchedRank(), checkMilliseconds(options.timeoutMs ?? 300_000, "timeoutMs")];
  if (place.size === 1) return new MpiCluster();
  joined ??= joinWorld(place, timeoutMs).then((world) => new MpiCluster(world));
  const ranks = await joined;
  if (ranks.isClosed) throw failedPrecondition("connect: this rank has left its job, and cannot join again.");
  if (ranks.world && options.timeoutMs) ranks.world.timeoutMs = timeoutMs;
  return ranks;
}

/** Joins the other ranks of an `mpirun` or `srun` job. A process that was started alone is a cluster of one, without MPI. */
export function connect(options?: ClusterOptions): Promise<Cluster> {
  return joinRanks(options);
}
