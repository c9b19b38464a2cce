import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const shared = {
  testTimeout: 60_000,
  alias: { tensorloom: fileURLToPath(new URL("src/index.ts", import.meta.url)) },
  setupFiles: ["test/support/setup.ts"],
  // Loading the package once for each file would be slow.
  isolate: false,
};

export default defineConfig({
  test: {
    isolate: false,
    // The default leaves a core idle, which on a machine of two is half of it.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    projects: [
      { test: { ...shared, name: "unit", include: ["test/**/*.test.ts"], exclude: ["test/integration/**"] } },
      { test: { ...shared, name: "integration", include: ["test/integration/**/*.test.ts"], testTimeout: 300_000 } },
    ],
  },
});
