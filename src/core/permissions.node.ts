// What Node's permission model and Deno allow. Asking first avoids an error, and in Deno a prompt.

interface DenoGlobal {
  readonly permissions: { querySync(what: { name: string; variable?: string; kind?: string }): { state: string } };
}

const { Deno } = globalThis as { Deno?: DenoGlobal };

/** Whether Deno grants this permission. It is always true in Node, which never prompts. */
export const denoPermits = (
  name: "env" | "ffi" | "read" | "run" | "sys",
  scope?: { variable?: string; kind?: string },
): boolean => Deno === undefined || Deno.permissions.querySync({ name, ...scope }).state === "granted";

export const mayStartWorkers = (): boolean => process.permission?.has("worker") ?? true;

/** Node's permission model forbids the inspector. Deno and Bun have only parts of it. */
export const mayInspect = (): boolean =>
  process.features.inspector && !process.permission && !Deno && !process.versions.bun;
