// The package as users get it: installed in an empty folder, and bundled. It needs npm's registry or cache.
// TENSORLOOM_NODES lists Node executables, as PATH lists folders. With it, each makes every kind of install.

import { execFile } from "node:child_process";
import { chmod, cp, lstat, mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import webpack from "webpack";
import { nativeBackend } from "../../src/backends/selection.ts";
import { root } from "../support/process.ts";
import { expectedJob, modelsFolder, programsFolder, x } from "./programs/expected.ts";

const listed = process.env.TENSORLOOM_NODES?.split(delimiter);
const BLOCK_BYTES = 4096;

let workspace: string;
let tarball: string;

/** Runs a command with a Node first on the path, and without the settings of the npm that started the tests. */
function run(
  command: string,
  args: string[],
  cwd: string,
  { node = process.execPath, uid = undefined as number | undefined } = {},
) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_(?!config_(registry|cache))|TENSORLOOM_|PATH$)/i.test(name),
  );
  const env = {
    ...Object.fromEntries(inherited),
    PATH: dirname(node) + delimiter + process.env.PATH,
    npm_config_update_notifier: "false",
    // An install from git starts a second npm, which gets no flags.
    npm_config_prefer_offline: "true",
  };
  // On Windows, npm and npx are scripts for the shell.
  const shell = process.platform === "win32" && command !== node;
  return promisify(execFile)(command, shell ? args.map((arg) => `"${arg}"`) : args, {
    cwd,
    env,
    shell,
    uid,
    timeout: 900_000,
  });
}

async function expectJob(program: string, cwd: string, backend: string, options: Parameters<typeof run>[3] = {}) {
  const args = [program, JSON.stringify([join(workspace, "module"), x])];
  const { stdout, stderr } = await run(options.node ?? process.execPath, args, cwd, options);
  expect(stderr).toBe("");
  expect(JSON.parse(stdout.slice(stdout.indexOf('{"backend"')))).toEqual(expectedJob(backend));
}

const pathsIn = async (folder: string): Promise<string[]> =>
  (await readdir(folder, { recursive: true })).map((name) => join(folder, name));

/** As a disk holds them, in whole blocks. */
async function megabytesOf(folder: string): Promise<number> {
  const sizes = await Promise.all((await pathsIn(folder)).map(async (path) => (await lstat(path)).size));
  return sizes.reduce((sum, size) => sum + Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES, 0) / 1e6;
}

/** npm's remarks on the machine's own settings, and its notice of koffi's install script and of our `prepare`. */
const EXCUSED =
  /^npm warn (Unknown \w+ config.*|install-scripts( \d package.*| +(koffi|tensorloom)@.*| Run .*)?)\r?\n/gm;

async function install(node: string, ...args: string[]): Promise<string> {
  const folder = await mkdtemp(join(workspace, "user-"));
  await writeFile(join(folder, "package.json"), "{}");
  const { stderr } = await run("npm", ["install", "--no-audit", "--no-fund", ...args], folder, {
    node,
  });
  expect(stderr.replace(EXCUSED, "")).toBe("");
  await cp(programsFolder, folder, { recursive: true });
  return folder;
}

async function expectShow(folder: string, node: string): Promise<void> {
  const shown = await run("npx", ["--no", "tensorloom", "show", join(workspace, "module")], folder, { node });
  expect([shown.stdout, shown.stderr.replace(EXCUSED, "")]).toEqual([expect.stringContaining("serving_default"), ""]);
}

async function putKoffiIn(folder: string): Promise<void> {
  await mkdir(join(folder, "node_modules"));
  await symlink(join(root, "node_modules/koffi"), join(folder, "node_modules/koffi"), "junction");
}

beforeAll(async () => {
  workspace = await mkdtemp(join(tmpdir(), "tensorloom-"));
  await chmod(workspace, 0o755);
  await cp(join(modelsFolder, "module"), join(workspace, "module"), { recursive: true });
  // Packing in place would build dist/ anew, under the other tests' feet.
  const copy = join(workspace, "source");
  for (const name of ["dist", "README.md", "LICENSE"])
    await cp(join(root, name), join(copy, name), { recursive: true });
  const manifest = JSON.parse(await readFile(join(root, "package.json"), "utf8"));
  await writeFile(join(copy, "package.json"), JSON.stringify({ ...manifest, scripts: {} }));
  tarball = join(copy, (await run("npm", ["pack", "--silent"], copy)).stdout.trim());
}, 120_000);

afterAll(() => rm(workspace, { recursive: true, force: true }));

test("publint and attw find nothing", async () => {
  await run("npx", ["--no", "--", "publint", "run", "--strict", tarball], root);
  expect((await run("npx", ["--no", "--", "attw", tarball], root)).stdout).toContain("No problems found");
});

describe.each(listed ?? [process.execPath])("the smallest install, on %s", (node) => {
  let folder: string;
  beforeAll(async () => {
    folder = await install(node, "--ignore-scripts", "--omit=optional", tarball);
  }, 300_000);

  test("takes at most 30 MB", async () =>
    expect(await megabytesOf(join(folder, "node_modules"))).toBeLessThanOrEqual(30));

  test("has types that need nothing but Node's, and are the same for import and require", async () => {
    await writeFile(join(folder, "made.cts"), 'import tf = require("tensorloom"); export = tf.variable([1]);');
    const user = 'import * as tf from "tensorloom"; import made from "./made.cjs"; export const v: tf.Variable = made;';
    await writeFile(join(folder, "user.mts"), user);
    const options = ["--noEmit", "--strict", "--module", "nodenext", "--lib", "es2023", "--types", "node"];
    const args = [
      join(root, "node_modules/typescript/bin/tsc"),
      ...options,
      "--typeRoots",
      join(root, "node_modules/@types"),
    ];
    const outcome = await run(process.execPath, [...args, "user.mts"], folder).catch((failure) => failure);
    expect(outcome).toEqual({ stdout: "", stderr: "" });
  });

  test("has the command", () => expectShow(folder, node));

  test("serves require and import with one copy", () => expectJob("require.cjs", folder, "wasm", { node }));

  test("does so too where require cannot load an ES module", async () => {
    const flag = "--no-experimental-require-module";
    const hasFlag =
      (await run(node, ["-p", "process.features.require_module"], folder, { node })).stdout.trim() === "true";
    const args = [...(hasFlag ? [flag] : []), "require.cjs", JSON.stringify([join(workspace, "module"), x])];
    const { stdout } = await run(node, args, folder, { node });
    expect(JSON.parse(stdout.slice(stdout.indexOf('{"backend"')))).toEqual(expectedJob("wasm"));
  });

  test("works in a worker, from a folder that cannot be written", async () => {
    const paths = [folder, ...(await pathsIn(folder))];
    const setMode = (mode: number) => Promise.all(paths.map((path) => chmod(path, mode)));
    // Root may write anywhere, so the program runs as the user nobody.
    const uid = process.getuid?.() === 0 ? 65534 : undefined;
    await setMode(0o555);
    await expectJob("worker.mjs", folder, "wasm", { node, uid }).finally(() => setMode(0o755));
  });

  test.each([
    { format: "esm", entry: "import.mjs", file: "bundle.mjs", koffi: false },
    { format: "cjs", entry: "require.cjs", file: "bundle.cjs", koffi: true },
  ] as const)(
    "is bundled by esbuild as $format, with koffi beside it: $koffi",
    async ({ format, entry, file, koffi }) => {
      const elsewhere = await mkdtemp(join(workspace, "bundle-"));
      const options = {
        bundle: true,
        platform: "node",
        format,
        minify: true,
        keepNames: koffi,

        logLevel: "silent",
      } as const;
      const { warnings } = await build({
        ...options,
        entryPoints: [join(folder, entry)],
        outfile: join(elsewhere, file),
      });
      expect(warnings).toEqual([]);
      if (koffi) await putKoffiIn(elsewhere);
      await expectJob(file, elsewhere, koffi ? nativeBackend : "wasm", { node });
    },
  );

  const externals = ["koffi", "webgpu", /^@(aws-sdk|google-cloud|grpc|opentelemetry)\//];
  test.each<[string, string, webpack.Configuration]>([
    ["minified", "main.js", { mode: "production", entry: "./import.mjs" }],
    [
      "with externals",
      "main.js",
      { mode: "development", entry: "./require.cjs", externals, externalsType: "commonjs" },
    ],
    [
      "as a module",
      "main.mjs",
      { mode: "none", entry: "./import.mjs", experiments: { outputModule: true }, output: { module: true } },
    ],
  ])("is bundled by webpack, %s, and finds koffi where the bundle is put", async (_, file, config) => {
    const elsewhere = await mkdtemp(join(workspace, "bundle-"));
    const whole = { ...config, target: "node", context: folder, output: { ...config.output, path: elsewhere } };
    const stats = await promisify<webpack.Configuration, webpack.Stats | undefined>(webpack)(whole);
    expect(stats?.toJson("errors-warnings")).toMatchObject({ errors: [], warnings: [] });
    await putKoffiIn(elsewhere);
    await expectJob(file, elsewhere, nativeBackend, { node });
  });
});

for (const node of listed ?? []) {
  test.each(["tarball", "git"])(
    `a plain install from the %s works on ${node}`,
    async (source) => {
      const folder = await install(node, source === "git" ? `git+${pathToFileURL(root)}` : tarball);
      await expectShow(folder, node);
      await expectJob("import.mjs", folder, nativeBackend, { node });
    },
    1_000_000,
  );
}
