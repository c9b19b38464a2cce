import { currentContext, inContext, type Recorder } from "../core/dispatch.ts";

export function withRecorders<T>(recorders: readonly Recorder[], body: () => T): T {
  return inContext({ ...currentContext(), recorders }, body);
}

/** Runs `body` with its ops also shown to `recorder`. */
export function withRecorder<T>(recorder: Recorder, body: () => T): T {
  const { recorders } = currentContext();
  return withRecorders(recorders.includes(recorder) ? recorders : [...recorders, recorder], body);
}

/** Runs `body` with its ops hidden from `recorder`. */
export function withoutRecorder<T>(recorder: Recorder, body: () => T): T {
  return withRecorders(
    currentContext().recorders.filter((other) => other !== recorder),
    body,
  );
}
