// Writes the public API, as its declarations stand in dist/, to api/tensorloom.api.md. With --check it only compares.

import { Extractor, ExtractorConfig, ExtractorLogLevel } from "@microsoft/api-extractor";

const projectFolder = process.cwd();
const silent = { default: { logLevel: ExtractorLogLevel.None } };

const config = ExtractorConfig.prepare({
  configObjectFullPath: undefined,
  packageJsonFullPath: `${projectFolder}/package.json`,
  configObject: {
    projectFolder,
    mainEntryPointFilePath: "<projectFolder>/dist/index.d.ts",
    newlineKind: "lf",
    compiler: {
      overrideTsconfig: {
        compilerOptions: { module: "NodeNext", target: "ES2022", lib: ["ES2023", "DOM"], strict: true, types: [] },
        files: ["dist/index.d.ts"],
      },
    },
    apiReport: {
      enabled: true,
      includeForgottenExports: true,
      reportFolder: "<projectFolder>/api",
      reportTempFolder: "<projectFolder>/.cache/api",
    },
    messages: { extractorMessageReporting: silent, tsdocMessageReporting: silent },
  },
});

const check = process.argv.includes("--check");
const { succeeded } = Extractor.invoke(config, { localBuild: !check });
if (!succeeded) {
  console.error(
    check
      ? "The public API differs from its report. If the change breaks no program, run `npm run api`."
      : "The report failed.",
  );
  process.exitCode = 1;
}
