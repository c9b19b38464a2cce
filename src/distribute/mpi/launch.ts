import { readEnvironment } from "../../backends/environment.node.ts";

/** A process's place among those that were started together. */
export interface Place {
  readonly rank: number;
  readonly size: number;
}

/** What Open MPI's `mpirun`, Slurm's `srun` and MPICH's `mpiexec` set. The last is known only so that it can be refused. */
const LAUNCHERS = [
  ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
  ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
  ["PMI_RANK", "PMI_SIZE"],
];

/** The place that the launcher gave this process. Without a launcher, it is alone. */
export function launchedPlace(): Place {
  const places = LAUNCHERS.map((names) => names.map((name) => Number(readEnvironment(name))));
  const [rank, size] = places.find((numbers) => numbers.every(Number.isInteger)) ?? [0, 1];
  return { rank, size };
}
