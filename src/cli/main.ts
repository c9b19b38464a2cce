#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command } from "commander";
import { messageOf } from "../core/errors.ts";
import { doctor } from "./doctor.ts";

const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };

const program = new Command("tensorloom").description("TensorFlow, implemented in TypeScript").version(version);

program
  .command("doctor")
  .description("say which back end runs here, and why")
  .action(() => doctor(version));

try {
  await program.parseAsync();
} catch (error) {
  console.error(`error: ${messageOf(error).split("\n")[0]}`);
  process.exitCode = 1;
}
