// Fitness for a service: how late a timer is under load, and whether memory stays flat.

import { fileURLToPath } from "node:url";
import { runWithModel } from "./contenders.ts";

const SMALL_MODEL = fileURLToPath(new URL("../test/fixtures/models/module", import.meta.url));

export async function measure(): Promise<string> {
  const { lateness, megabytes } = JSON.parse(runWithModel("service-load.ts", "resnet50", SMALL_MODEL)) as {
    lateness: number[];
    megabytes: number[];
  };
  return [
    `- While ten ResNet50 calls run, a 5 ms timer is at worst ${lateness[1].toFixed(1)} ms late. In the first ten, which also compile the model, it is ${lateness[0].toFixed(1)} ms.`,
    `- Resident memory after each 10,000 of 50,000 predictions of a small model: ${megabytes.join(", ")} MB.`,
  ].join("\n");
}
