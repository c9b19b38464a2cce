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
    projects: [
      { test: { ...shared, name: "unit", include: ["test/**/*.test.ts"], exclude: ["test/integration/**"] } },
      { test: { ...shared, name: "integration", include: ["test/integration/**/*.test.ts"], testTimeout: 300_000 } },
    ],
  },
});
