import { invalidArgument } from "../../core/errors.ts";
import { checkCount } from "../names.ts";
import { checkFraction, checkNotNegative, checkPositive } from "../ranges.ts";
import type { LearningRateSchedule } from "./schedules.ts";

export interface OptimizerOptions {
  readonly learningRate?: number | LearningRateSchedule;
  readonly name?: string;
  /** Before each update, a weight loses this share of itself, times the learning rate. */
  readonly weightDecay?: number | null;
  /** The largest norm of each gradient. At most one of the three kinds of clipping may be set. */
  readonly clipnorm?: number | null;
  /** The largest magnitude of each element of a gradient. */
  readonly clipvalue?: number | null;
  /** The largest norm of all the gradients together. */
  readonly globalClipnorm?: number | null;
  /** Keeps a moving average of each weight, which replaces the weight at the end of `fit`. */
  readonly useEma?: boolean;
  /** The decay rate of that average; 0.99 by default. */
  readonly emaMomentum?: number;
  /** Also replaces the weights with their averages every so many steps. */
  readonly emaOverwriteFrequency?: number | null;
  /** `scaleLoss` multiplies by this, and gradients are divided by it. */
  readonly lossScaleFactor?: number | null;
  /** Updates only at every so many steps, with the mean of their gradients. */
  readonly gradientAccumulationSteps?: number | null;
}

export function checkOptimizerOptions(options: OptimizerOptions): OptimizerOptions {
  const { clipnorm, clipvalue, globalClipnorm, weightDecay, emaMomentum, emaOverwriteFrequency } = options;
  if ([clipnorm, clipvalue, globalClipnorm].filter(Boolean).length > 1)
    throw invalidArgument("Only one of clipnorm, clipvalue and globalClipnorm can be set.");
  for (const [name, value] of Object.entries({ clipnorm, clipvalue, globalClipnorm, weightDecay }))
    checkNotNegative(value ?? 0, name);
  checkFraction(emaMomentum ?? 0, "emaMomentum");
  checkCount(emaOverwriteFrequency ?? 1, "emaOverwriteFrequency");
  checkPositive(options.lossScaleFactor ?? 1, "lossScaleFactor");
  checkCount(options.gradientAccumulationSteps ?? 2, "gradientAccumulationSteps", 2);
  return { ...options };
}
