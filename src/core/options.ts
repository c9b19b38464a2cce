import { describeValue } from "./create.ts";
import { invalidArgument } from "./errors.ts";

/** Refuses an options argument that is not an object, or that sets something other than `known`. */
export function checkOptions(caller: string, options: object, known: readonly string[]): void {
  if (typeof options !== "object" || options === null || Array.isArray(options))
    throw invalidArgument(`${caller}: the options must be an object, but are ${describeValue(options)}.`);
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || known.includes(name)) continue;
    const choices = known.join(", ") || "none";
    throw invalidArgument(`${caller}: there is no option ${JSON.stringify(name)}. The options are: ${choices}.`);
  }
}
