/** Calls `listener` when the process exits. Returns a function that cancels this. */
export function atExit(listener: () => void): () => void {
  process.on("exit", listener);
  return () => process.off("exit", listener);
}
