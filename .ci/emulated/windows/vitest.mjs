// Starts Vitest under Wine. Vite needs its own version of esbuild's program, and only one can be found by name.

import { createRequire } from "node:module";

const require = createRequire(import.meta.resolve("vite"));
process.env.ESBUILD_BINARY_PATH = require.resolve("esbuild-for-vite/esbuild.exe");
require("esbuild");
delete process.env.ESBUILD_BINARY_PATH;
await import("../../../node_modules/vitest/vitest.mjs");
