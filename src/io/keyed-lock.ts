/** Runs the jobs that share a key one after another, in the order of their calls. */
export class KeyedLock {
  readonly #last = new Map<string, Promise<unknown>>();

  async take<T>(key: string, job: () => Promise<T>): Promise<T> {
    const result = this.#last.get(key)?.then(job, job) ?? job();
    this.#last.set(key, result);
    try {
      return await result;
    } finally {
      if (this.#last.get(key) === result) this.#last.delete(key);
    }
  }
}
