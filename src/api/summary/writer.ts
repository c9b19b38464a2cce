import { createAsyncLocal, FOLLOWS_AWAITS } from "../../core/async-local.node.ts";
import { describeValue } from "../../core/create.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import { checkNoMore, checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { type PathLike, toPath } from "../../io/files.ts";
import { EventFile } from "../../ops/summary/event-file.ts";

/** Where a summary lies on TensorBoard's horizontal axis. A variable is read for each summary. */
export type SummaryStep = number | bigint | Tensor;

export interface FileWriterOptions {
  /** How long a summary for a bucket or another store may wait; 1000 by default. On a disk it does not wait. */
  readonly flushMillis?: number;
  /** The end of the file's name; `".v2"` by default. */
  readonly filenameSuffix?: string;
}

export interface DefaultWriterOptions {
  /** The step of summaries that name none. */
  readonly step?: SummaryStep;
}

/** The defaults for summaries that specify no writer or step. */
export interface Defaults {
  readonly writer?: SummaryWriter;
  readonly step?: SummaryStep;
  readonly condition?: boolean | (() => boolean);
}

const scopes: Defaults[] = [{}];

/** The scopes that the running task is inside. Tasks that run at the same time must not see one another's. */
const ownScopes = createAsyncLocal<readonly Defaults[]>();

export function currentDefaults(): Defaults {
  const isOwn = (scope: Defaults, i: number) => i === 0 || !FOLLOWS_AWAITS || ownScopes.getStore()?.includes(scope);
  return Object.assign({}, ...scopes.filter(isOwn));
}

/** Runs `body` under some defaults, which last until its promise settles if it gives one. */
function withDefaults<T>(caller: string, defaults: Defaults, body: () => T): T {
  if (typeof body !== "function") throw invalidArgument(`${caller} needs a function, but got ${describeValue(body)}.`);
  const leave = (): void => {
    scopes.splice(scopes.indexOf(defaults), 1);
    if (scopes.length === 1) ownScopes.disable();
  };
  scopes.push(defaults);
  let result: T | undefined;
  try {
    result = ownScopes.run([...(ownScopes.getStore() ?? []), defaults], body);
    return result instanceof Promise ? (result.finally(leave) as T) : result;
  } finally {
    if (!(result instanceof Promise)) leave();
  }
}

/** Writes summaries to an event file. Make one with `createFileWriter`. */
export class SummaryWriter {
  /** The folder that holds the file. */
  readonly logdir: string;
  readonly #file: EventFile;
  #isClosed = false;

  /** @internal */
  constructor(logdir: string, file: EventFile) {
    this.logdir = logdir;
    this.#file = file;
  }

  /** Runs `body` with this as the writer of all summaries. If it is async, that holds until it has finished. */
  asDefault<T>(body: () => T, options: DefaultWriterOptions = {}): T {
    return withDefaults("asDefault", this.#defaults("asDefault", options), body);
  }

  /** Makes this the writer of all summaries outside `asDefault`, until it is closed. */
  setAsDefault(options: DefaultWriterOptions = {}): void {
    scopes[0] = { ...scopes[0], ...this.#defaults("setAsDefault", options) };
  }

  /** Writes the buffered summaries. */
  flush(): Promise<void> {
    return this.#file.flush();
  }

  /** Writes the buffered summaries, and refuses further ones. */
  close(): Promise<void> {
    this.#isClosed = true;
    if (scopes[0].writer === this) scopes[0] = { step: scopes[0].step };
    return this.#file.flush();
  }

  /** @internal */
  add(record: Uint8Array | Promise<Uint8Array>): void {
    if (this.#isClosed) throw failedPrecondition(`The summary writer of ${this.logdir} is closed.`);
    this.#file.add(record);
  }

  #defaults(caller: string, options: DefaultWriterOptions): Defaults {
    checkOptions(caller, options, ["step"]);
    return options.step === undefined ? { writer: this } : { writer: this, step: options.step };
  }
}

/** A writer of a new event file in `logdir`, which is made if it is missing. TensorBoard shows each folder as a run. */
export function createFileWriter(logdir: PathLike, options: FileWriterOptions = {}): SummaryWriter {
  checkOptions("createFileWriter", options, ["flushMillis", "filenameSuffix"]);
  const { flushMillis = 1000, filenameSuffix = ".v2" } = options;
  if (!(flushMillis >= 0 && flushMillis < 2 ** 31))
    throw invalidArgument(
      `createFileWriter: flushMillis must be from 0 to 2^31, but is ${describeValue(flushMillis)}.`,
    );
  if (/[/\\]/.test(filenameSuffix))
    throw invalidArgument(`createFileWriter: filenameSuffix cannot hold a slash, but is "${filenameSuffix}".`);
  const folder = toPath(logdir);
  return new SummaryWriter(folder, new EventFile(folder, filenameSuffix, flushMillis));
}

/** Sets the default step, for summaries that get no other. */
export function setStep(step: SummaryStep | undefined): void {
  scopes[0] = { ...scopes[0], step };
}

/** Runs `body`, and drops its summaries unless the condition holds. A function is evaluated for each summary. */
export function recordIf<T>(condition: boolean | (() => boolean), body: () => T): T {
  if (typeof condition !== "boolean" && typeof condition !== "function")
    throw invalidArgument(`recordIf needs a boolean or a function, but got ${describeValue(condition)}.`);
  return withDefaults("recordIf", { condition }, body);
}

/** Writes the buffered summaries of the default writer, if there is one. */
export async function flush(...rest: never[]): Promise<void> {
  checkNoMore("summary.flush", rest);
  await currentDefaults().writer?.flush();
}
