// Real MPI jobs, which run the built package. The last test needs the right to make network namespaces.

import { execFile } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import * as tf from "tensorloom";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { customLoop, farthest, tasks, train } from "../distribute/models.ts";
import { root, scriptArguments, temporaryFolder } from "../support/process.ts";

const run = promisify(execFile);
const mca = (settings: object): string[] => Object.entries(settings).flatMap((pair) => ["--mca", ...pair]);
const MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", ...mca({ pml: "ob1" })];
const onThisHost = (size: number): string[] => [
  ...MPIRUN,
  ...["-n", `${size}`, ...mca({ btl: "self,vader", oob_tcp_if_include: "lo" })],
];

async function launch([launcher, ...flags]: string[], scenario: string, folder = temporaryFolder()) {
  const program = [process.execPath, "--import", "tsx", "test/integration/ranks/program.ts", scenario, folder];
  const env = { ...process.env, TSX_TSCONFIG_PATH: "tsconfig.build.json" };
  const ended = await run(launcher, [...flags, ...program], { cwd: root, env, timeout: 200_000 }).catch((e) => e);
  expect(ended.killed, "the job hangs").toBeFalsy();
  const findings = (rank: number) => JSON.parse(readFileSync(join(folder, `${rank}.json`), "utf8"));
  return { failure: ended.code && ended.stderr, stdout: ended.stdout as string, folder, findings };
}

const alone: Record<string, number[]> = {};

beforeAll(async () => {
  for (const [name, make] of Object.entries(tasks)) alone[name] = await train(make, 1);
  alone.custom = await customLoop(new tf.distribute.MirroredStrategy(), 0.5);
}, 120_000);

async function expectSameTraining(launcher: string[], size: number): Promise<void> {
  const { failure, stdout, folder, findings } = await launch(launcher, "train");
  expect(failure).toBeUndefined();
  for (const [name, expected] of Object.entries(alone))
    expect(farthest(findings(0)[name], expected), name).toBeLessThan(1e-4);
  for (let rank = 1; rank < size; rank++) expect(findings(rank)).toEqual(findings(0));
  expect(stdout.match(/epoch \d/g)).toEqual(["epoch 1", "epoch 2"]);
  expect([0, 1].map((rank) => existsSync(join(folder, `${rank}.csv`)))).toEqual([true, false]);
}

test.each([2, 3])("%i ranks end with the weights and the logs of one process", (size) =>
  expectSameTraining(onThisHost(size), size),
);

test("collectives combine every dtype, and name the ranks that disagree or have left", async () => {
  const { failure, findings } = await launch(onThisHost(3), "collectives");
  expect(failure).toBeUndefined();
  for (const rank of [0, 1, 2]) {
    expect(findings(rank)).toEqual({
      reduced: new Array(12).fill(["9", "3", "2", "4", "24"]).flat(),
      wrapped: `${new Array(100).fill(44)}`,
      unsigned: `${2n ** 63n}`,
      nan: "NaN,NaN,NaN",
      complex: "-3,1",
      broadcast: "1,7",
      gathered: "1,1,2,2,2,2",
      shape: expect.stringMatching(/^INVALID_ARGUMENT .*rank 0 .* float32 \[3\].*rank 2 .* float32 \[4\]/),
      kind: expect.stringMatching(/^INVALID_ARGUMENT .*rank 0 is at allGather.*rank 1 is at barrier/),
      left: rank === 1 ? "" : expect.stringMatching(/^UNAVAILABLE Rank 1 has left/),
    });
  }
});

test("a killed rank ends the job, which then resumes from its backup to the same result", async () => {
  const { failure, folder } = await launch(onThisHost(2), "die");
  expect(failure).toMatch(/signal 9/);
  const { findings } = await launch(onThisHost(2), "resume", folder);
  for (const rank of [0, 1]) {
    expect(farthest(findings(rank), alone.dense)).toBeLessThan(1e-4);
    // One mark from before, and the two steps that followed the backup.
    expect(readFileSync(join(folder, `steps-${rank}`), "utf8")).toBe("xxx");
  }
});

test("a stuck rank is DEADLINE_EXCEEDED, and the event loop runs meanwhile", async () => {
  const { failure, findings } = await launch(onThisHost(2), "stuck");
  expect(failure).toBeDefined();
  expect(findings(0)).toEqual([expect.stringMatching(/^DEADLINE_EXCEEDED .*300 ms for barrier/), true]);
});

test("a missing library says what to install", async () => {
  const place = { OMPI_COMM_WORLD_RANK: "0", OMPI_COMM_WORLD_SIZE: "2" };
  const env = { ...process.env, ...place, TENSORLOOM_MPI_LIBRARY: join(temporaryFolder(), "libmpi.so") };
  const script = scriptArguments("await tf.distribute.connect();");
  await expect(run(process.execPath, script, { cwd: root, env })).rejects.toThrow("apt install openmpi-bin");
});

test("two ranks in network namespaces of their own train over TCP", async () => {
  const [spaces, hosts] = [[0, 1].map((i) => `tensorloom-${process.pid}-${i}`), ["10.0.0.1", "10.0.0.2"]];
  const ip = (command: string) => run("ip", command.split(" "));
  for (const space of spaces) {
    await ip(`netns add ${space}`);
    onTestFinished(async () => void (await ip(`netns delete ${space}`)));
  }
  await ip(`link add wire netns ${spaces[0]} type veth peer name wire netns ${spaces[1]}`);
  for (const [i, space] of spaces.entries()) {
    for (const command of [`address add ${hosts[i]}/24 dev wire`, "link set wire up", "link set lo up"])
      await ip(`-n ${space} ${command}`);
  }
  // It stands in for ssh. Under a host name of its own, the second rank shares no memory with the first.
  const agent = join(temporaryFolder(), "enter");
  const enter = `shift\nexec ip netns exec ${spaces[1]} unshare --uts sh -c "hostname second; $*"`;
  writeFileSync(agent, `#!/bin/sh\n${enter}\n`, { mode: 0o755 });
  const network = mca({ plm_rsh_agent: agent, btl: "self,tcp" });
  await expectSameTraining(["ip", "netns", "exec", spaces[0], ...MPIRUN, "--host", `${hosts}`, ...network], 2);
});
