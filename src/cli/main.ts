#!/usr/bin/env node
// The command's syntax. Each action loads the library only when it runs, so that --help answers at once.

import { createRequire } from "node:module";
import { Command, Option } from "commander";
import { EXIT_CODES_HELP, errorLine, exitCodeOf, report } from "./failure.ts";
import { withServeFlags } from "./serve-flags.ts";
import { wholeNumber } from "./whole-number.ts";

const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };

const INPUTS_HELP = `
Each input is NAME=SOURCE. NAME may be left out where the model has one input.
  x=batch.npy    a NumPy array
  x=batch.json   nested arrays in a JSON file
  x=[[1,2]]      the same, in place
  x=photo.jpg    any other file, as one string; repeat it to make a batch
  all.npz        several arrays, by name; also all.json, with an object`;

const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

const tagsOption = (): Option =>
  new Option("--tags <a,b>", "the graph to use, where a SavedModel has several").argParser((text) => text.split(","));

const program = new Command("tensorloom")
  .description("TensorFlow, implemented in TypeScript")
  .version(version)
  .addHelpText("afterAll", EXIT_CODES_HELP)
  .configureOutput({ outputError: (message) => console.error(errorLine(message)) })
  .exitOverride();

const modelCommand = (name: string): Command =>
  program
    .command(name)
    .argument("<model>", "a SavedModel, a frozen GraphDef, a Keras or .tflite file, or a TF.js model; a path or a URL")
    .argument("[inputs...]", "the model's inputs, as below")
    .option("--bytes <name=file>", "an input that is a file's raw bytes, whatever its extension; repeatable", repeated)
    .option("--signature <name>", "the signature to call (default: the only one, or serving_default)")
    .option("--fetch <name>", "compute only this output, or any tensor of the graph; repeatable", repeated)
    .addOption(tagsOption())
    .addHelpText("after", INPUTS_HELP);

program
  .command("show")
  .description("describe a model, a checkpoint, a TFRecord file or a NumPy file")
  .argument("<path>", "a path or a URL")
  .option("--json", "print JSON")
  .option("--parameters", "list each of a model's weights")
  .option("--tensor <key>", "print the values of one tensor of a checkpoint")
  .option("--records <count>", "how many records to print", wholeNumber(0), 3)
  .addOption(tagsOption())
  .action(async (path, options) => (await import("./show.ts")).show(path, options));

modelCommand("run")
  .description("run a model once, and print or save its outputs")
  .option("--json", "print the outputs in full, as JSON")
  .addOption(new Option("--out <file>", "write the outputs to a .json, .npz or .npy file").conflicts("json"))
  .action(async (model, inputs, options) => (await import("./run.ts")).run(model, inputs, options));

modelCommand("bench")
  .description("time a model, on made-up values for the inputs that are not given")
  .option("--batch <size>", "the first dimension of made-up inputs, where it is open", wholeNumber(1), 1)
  .option("--shape <name=1,2,3>", "the whole shape of a made-up input; repeatable", repeated)
  .option("--runs <count>", "how many runs to time (default: those that fit in 3 s, at least 5)", wholeNumber(1))
  .option("--profile", "also print the time of each kernel in one more run")
  .option("--trace <file>", "write the kernel calls of that run as JSON, which Perfetto opens")
  .option("--json", "print JSON")
  .action(async (model, inputs, options) => (await import("./bench.ts")).bench(model, inputs, options));

withServeFlags(program.command("serve")).action(async (path, flags) => (await import("./serve.ts")).serve(path, flags));

program
  .command("doctor")
  .description("say which back end runs here, and why")
  .action(async () => (await import("./doctor.ts")).doctor(version));

try {
  await program.parseAsync();
} catch (error) {
  report(error);
  process.exitCode = exitCodeOf(error);
}
