import { failedPrecondition, messageOf } from "./errors.ts";

/**
 * Says what to install when an optional package does not load. Use it as `import("name").catch(missingPeer(...))`,
 * since bundlers accept an absent package only in that form.
 */
export const missingPeer =
  (name: string, purpose: string) =>
  (cause: unknown): never => {
    const reason = messageOf(cause).split("\n")[0];
    throw failedPrecondition(`${purpose} needs the package ${name} (npm install ${name}). ${reason}`, { cause });
  };
