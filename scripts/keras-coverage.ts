// Writes docs/keras-coverage.md, which counts our names against those of the Keras that TENSORLOOM_PYTHON has.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { keras } from "../src/index.ts";

const MODULES =
  "layers ops ops.image random losses metrics optimizers callbacks activations initializers regularizers constraints applications".split(
    " ",
  );

/** Prints, for each module, the names of each public class or function. One object may have several. */
const LIST_NAMES = `
import collections, functools, inspect, json, sys, keras
found = {}
for module in sys.argv[1:]:
    names = collections.defaultdict(list)
    for name, value in inspect.getmembers(functools.reduce(getattr, module.split("."), keras), callable):
        if name[0] != "_" and name not in ("get", "serialize", "deserialize"):
            names[id(value)].append(name)
    found[module] = list(names.values())
print(json.dumps({"version": keras.__version__, "modules": found}))`;

/** Why a name is left out. A name without a reason is listed as not written yet. */
const REASONS: readonly (readonly [names: RegExp, reason: string])[] = [
  [/^(Flax|Jax)Layer$|^TorchModuleWrapper$/, "They wrap another framework's Python objects"],
  [
    /^(Input|InputSpec|Wrapper)$/,
    "`Input` is `tf.keras.Input`. A layer checks its input in `build`, and holds another in a field",
  ],
  [
    /^(CallbackList|History|ProgbarLogger)$/,
    "`fit` calls the callbacks, keeps the history and shows the progress itself",
  ],
  [/^(RemoteMonitor|OrbaxCheckpoint)$/, "They serve Python's tools"],
  [
    /^(custom_gradient|jvp|scan|vectorize|convert_to_numpy|Reduction)$/,
    "Use `tf.customGradient`, `tf.autodiff`, `tf.scan`, `tf.vectorizedMap`, `array()`, or a string",
  ],
];

const plain = (name: string): string => name.replaceAll("_", "").toLowerCase();
const output = execFileSync(process.env.TENSORLOOM_PYTHON ?? "python", ["-c", LIST_NAMES, ...MODULES], {
  stdio: ["ignore", "pipe", "ignore"],
});
const { version, modules } = JSON.parse(String(output)) as { version: string; modules: Record<string, string[][]> };

const counts: string[] = [];
const missing = new Map<string, string[]>();
for (const [module, objects] of Object.entries(modules)) {
  const ours = new Set(
    Object.keys(module.split(".").reduce((parent, key) => Object(parent)[key] ?? {}, keras as object)).map(plain),
  );
  const lacking = objects.filter((names) => !names.some((name) => ours.has(plain(name)))).map(([name]) => name);
  const have = objects.length - lacking.length;
  counts.push(`| \`keras.${module}\` | ${have} | ${objects.length} | ${Math.floor((100 * have) / objects.length)}% |`);
  for (const name of lacking) {
    const reason = REASONS.find(([names]) => names.test(name))?.[1] ?? "Not written yet";
    missing.set(reason, [...(missing.get(reason) ?? []), `\`${module}.${name}\``]);
  }
}

writeFileSync(
  "docs/keras-coverage.md",
  [
    "# Coverage of Keras",
    "",
    `\`npx tsx scripts/keras-coverage.ts\` writes this page. It counts the public classes and functions of Keras ${version} that`,
    "`tf.keras` has under the same name, in camel case. It does not count their options.",
    "",
    "| Module | Here | In Keras | Share |",
    "| --- | --- | --- | --- |",
    ...counts,
    "",
    "| Left out | Why |",
    "| --- | --- |",
    ...[...missing].map(([reason, names]) => `| ${names.join(", ")} | ${reason} |`),
    "",
  ].join("\n"),
);
