import type { IteratorContext } from "./iterator-context.ts";

/** How long closing waits for a pending read, which may be stuck in a user's generator. */
const CLOSING_GRACE_MS = 1000;

/** An iterator that starts at once, and buffers up to `size` results. An error is reported in order among them. */
export class PrefetchIterator<T> implements AsyncIterableIterator<T> {
  readonly #context: IteratorContext;
  readonly #source: AsyncGenerator<T, void>;
  readonly #size: number;
  readonly #results: Promise<IteratorResult<T, void>>[] = [];
  #state: "idle" | "reading" | "ended" = "idle";

  constructor(open: (context: IteratorContext) => AsyncGenerator<T, void>, size: number, parent: IteratorContext) {
    this.#context = parent.branch();
    this.#source = open(this.#context);
    this.#size = size;
    this.#fill();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async next(): Promise<IteratorResult<T, void>> {
    const result = this.#results.shift();
    this.#fill();
    const next = await (result ?? { done: true as const, value: undefined });
    if (next.done) this.#context.stop();
    return next;
  }

  async return(): Promise<IteratorResult<T, void>> {
    const isReading = this.#state === "reading";
    this.#context.stop();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const grace = new Promise((resolve) => {
      if (isReading) timer = setTimeout(resolve, CLOSING_GRACE_MS);
    });
    await Promise.race([this.#source.return(), grace]).finally(() => clearTimeout(timer));
    return { done: true, value: undefined };
  }

  #fill(): void {
    if (this.#state !== "idle" || this.#results.length >= this.#size) return;
    this.#state = "reading";
    const result = this.#source.next();
    this.#results.push(result);
    const proceed = (isLast: boolean): void => {
      this.#state = isLast ? "ended" : "idle";
      this.#fill();
    };
    result.then(
      ({ done }) => proceed(done === true),
      () => proceed(true),
    );
  }
}
