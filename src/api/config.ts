export type BackendName = "x86" | "wasm" | "webgpu";
export interface Config {
  backend: BackendName | undefined;
  threads: number | undefined;
}
export const config: Config = { backend: undefined, threads: undefined };
export async function ready(): Promise<void> {}
export function backend(): BackendName {
  return (process.env.TENSORLOOM_BACKEND as BackendName) ?? "x86";
}
