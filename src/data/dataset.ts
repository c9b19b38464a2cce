/** A sequence of elements, produced on demand. Each `for await` loop over it starts from the beginning. */
export class Dataset<T> implements AsyncIterable<T> {
  readonly #start: () => AsyncIterator<T>;

  /** @internal */
  constructor(start: () => AsyncIterator<T>) {
    this.#start = start;
  }

  [Symbol.asyncIterator](): AsyncIterator<T> {
    return this.#start();
  }

  /** All the elements at once. */
  async toArray(): Promise<T[]> {
    const elements: T[] = [];
    for await (const element of this) elements.push(element);
    return elements;
  }
}
