// Two fresh installs of the same packages, without install scripts: one with our override, and one on TF.js's wasm.

import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("../..", import.meta.url));
export const cache = join(root, ".cache/drop-in");

const USERS = { "@vladmandic/face-api": "1.7.15", "@vladmandic/human": "3.3.6", nsfwjs: "4.3.0", upscaler: "1.0.0" };

const npm = (cwd: string, ...args: string[]): string =>
  execFileSync("npm", [...args, "--ignore-scripts", "--loglevel=error"], { cwd, encoding: "utf8" }).trim();

function makePackage(name: string, manifest: object): string {
  const folder = join(cache, name);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest));
  return folder;
}

const pack = (folder: string): string => `file:${join(cache, npm(folder, "pack", "--pack-destination", cache))}`;

/** An application whose server depends on tfjs-node, which an override replaces. */
function installWith(name: string, standIn: string, dependencies: object, ...flags: string[]): string {
  const server = { name: "server", version: "1.0.0", dependencies: { "@tensorflow/tfjs-node": "^4.22.0" } };
  const folder = makePackage(name, {
    dependencies: { ...USERS, server: pack(makePackage("server", server)), ...dependencies },
    overrides: { "@tensorflow/tfjs-node": standIn },
  });
  npm(folder, "install", "--no-audit", "--no-fund", "--prefer-offline", ...flags);
  return folder;
}

export function installOurs(): string {
  // Packing in place would build dist/ anew.
  const copy = makePackage("source", { ...JSON.parse(readFileSync(join(root, "package.json"), "utf8")), scripts: {} });
  cpSync(join(root, "dist"), join(copy, "dist"), { recursive: true });
  return installWith("ours", pack(join(root, "packages/tfjs-node")), { tensorloom: pack(copy) });
}

const ON_WASM = `const tf = require("@tensorflow/tfjs");
require("@tensorflow/tfjs-backend-wasm");
const { readFileSync } = require("node:fs");
const { dirname, join } = require("node:path");
const load = (path) => tf.io.getModelArtifactsForJSON(JSON.parse(readFileSync(path, "utf8")), async (groups) => [
  groups.flatMap((group) => group.weights),
  new Uint8Array(Buffer.concat(groups.flatMap((group) => group.paths).map((shard) => readFileSync(join(dirname(path), shard))))).buffer,
]);
tf.io.registerLoadRouter((url) => (String(url).startsWith("file://") ? { load: () => load(url.slice(7)) } : null));
// human would point the back end at a CDN. It has already started, from the installed files.
module.exports = { ...tf, setWasmPaths() {} };
`;

export function installWasm(): string {
  if (existsSync(join(cache, "wasm/package-lock.json"))) return join(cache, "wasm");
  const standIn = makePackage("on-wasm", { name: "on-wasm", version: "4.22.0" });
  writeFileSync(join(standIn, "index.js"), ON_WASM);
  const latest = { "@tensorflow/tfjs": "4.22.0", "@tensorflow/tfjs-backend-wasm": "4.22.0" };
  // upscaler asks for an older TF.js.
  return installWith("wasm", pack(standIn), latest, "--legacy-peer-deps");
}
