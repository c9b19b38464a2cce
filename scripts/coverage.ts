// Writes a page that counts our names against those of a Python package. TENSORLOOM_PYTHON must have that package.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";

/** Prints, for each module, the names of each public class or function. One object may have several. */
const LIST_NAMES = `
import collections, functools, importlib, inspect, json, sys
package = importlib.import_module(sys.argv[1])
found = {}
for module in sys.argv[2:]:
    names = collections.defaultdict(list)
    for name, value in inspect.getmembers(functools.reduce(getattr, filter(None, module.split(".")), package), callable):
        if name[0] != "_" and name not in ("get", "serialize", "deserialize"):
            names[id(value)].append(name)
    found[module] = names
print(json.dumps({"version": package.__version__, "modules": found}))`;

/** Why names are left out. The pattern is tried on a name alone, and after its module's. */
export type Reasons = readonly (readonly [names: RegExp, reason: string])[];

export interface CoveragePage {
  /** Of the script and of the page, without an extension. */
  readonly file: string;
  readonly title: string;
  /** The name that Python imports, and the one that its users write. */
  readonly python: { readonly name: string; readonly alias: string };
  readonly ours: { readonly name: string; readonly exports: object };
  /** Paths within the package, where "" is the package itself. */
  readonly modules: readonly string[];
  /** A name without a reason is listed as not written yet. */
  readonly reasons: Reasons;
  /** Our modules in which a name of any module may lie instead. */
  readonly otherHomes?: readonly string[];
  /** More lines for the end of the page. */
  readonly ending?: readonly string[];
}

const plain = (name: string): string => name.replaceAll("_", "").toLowerCase();
const joined = (...parts: string[]): string => parts.filter(Boolean).join(".");

function namesIn(exports: object, module: string): string[] {
  const path = module.split(".").filter(Boolean);
  return Object.keys(path.reduce((parent, key) => Object(parent)[key] ?? {}, exports)).map(plain);
}

export function writeCoverage({
  file,
  title,
  python,
  ours,
  modules,
  reasons,
  otherHomes = [],
  ending = [],
}: CoveragePage): void {
  const output = execFileSync(process.env.TENSORLOOM_PYTHON ?? "python", ["-c", LIST_NAMES, python.name, ...modules], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  const theirs = JSON.parse(String(output)) as { version: string; modules: Record<string, Record<string, string[]>> };

  // An object counts in every module that has it, if we have it in any of them.
  const present = new Set<string>();
  for (const [module, objects] of Object.entries(theirs.modules)) {
    const names = new Set([module, ...otherHomes].flatMap((home) => namesIn(ours.exports, home)));
    for (const [id, aliases] of Object.entries(objects))
      if (aliases.some((name) => names.has(plain(name)))) present.add(id);
  }

  const counts: string[] = [];
  const missing = new Map<string, string[]>();
  const listed = new Set(present);
  for (const [module, objects] of Object.entries(theirs.modules)) {
    const ids = Object.keys(objects);
    const have = ids.filter((id) => present.has(id)).length;
    const share = Math.floor((100 * have) / ids.length);
    counts.push(`| \`${joined(python.alias, module)}\` | ${have} | ${ids.length} | ${share}% |`);
    for (const [id, [name]] of Object.entries(objects).filter(([id]) => !listed.has(id))) {
      const path = joined(module, name);
      const reason = reasons.find(([names]) => names.test(name) || names.test(path))?.[1] ?? "Not written yet";
      missing.set(reason, [...(missing.get(reason) ?? []), `\`${path}\``]);
      listed.add(id);
    }
  }

  const lines = [
    `# Coverage of ${title}`,
    "",
    `\`npx tsx scripts/${file}.ts\` writes this page. It counts the public classes and functions of ${title} ${theirs.version} that`,
    `\`${ours.name}\` has under the same name, in camel case. It does not count their options.`,
    "",
    `| Module | Here | In ${title} | Share |`,
    "| --- | --- | --- | --- |",
    ...counts,
    "",
    "| Left out | Why |",
    "| --- | --- |",
    ...[...missing].map(([reason, names]) => `| ${names.join(", ")} | ${reason} |`),
    ...ending,
    "",
  ];
  writeFileSync(`docs/${file}.md`, lines.join("\n"));
}
