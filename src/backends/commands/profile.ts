import { describeStep } from "../../compiler/schedule/describe.ts";
import { recordSpan } from "../../core/profiling.ts";
import type { Stop } from "../threads/member.ts";
import type { EncodedList } from "./encode.ts";
import { stepOf } from "./list.ts";

/** Gives the profiler a span for each kernel, from the times at which the walker stopped after one. */
export function recordLaunches({ launches }: EncodedList, stops: readonly Stop[]): void {
  const byEnd = new Map(launches.map((launch) => [launch.end, { ...launch, name: "" }]));
  let span = { name: "", start: 0, duration: 0 };
  for (let i = 1; i < stops.length; i++) {
    const [[began], [ended, position, isStart]] = [stops[i - 1], stops[i]];
    const launch = isStart ? undefined : byEnd.get(position);
    if (!launch) continue;
    // The slices of a long kernel make one span.
    if (launch.isFirst) {
      launch.name ||= describeStep(launch.command.sequence, stepOf(launch.command));
      span = { name: launch.name, start: began - performance.timeOrigin, duration: 0 };
      recordSpan(span);
    }
    span.duration += ended - began;
  }
}
