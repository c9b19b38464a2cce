/** Calls `listener` when the process ends, unless the function that this gives is called first. */
export function atExit(listener: () => void): () => void {
  process.on("exit", listener);
  return () => process.off("exit", listener);
}
