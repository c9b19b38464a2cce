/** Writes text as it is. The console would end the line. */
export function writeToStandardStream(stream: "stdout" | "stderr", text: string): void {
  process[stream].write(text);
}
