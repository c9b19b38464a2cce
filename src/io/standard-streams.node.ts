/** Writes text without the newline that `console` would add. */
export function writeToStandardStream(stream: "stdout" | "stderr", text: string): void {
  process[stream].write(text);
}
