import { showCaller } from "../core/stack.ts";
import { Pass } from "./pass.ts";
import { elementsOf, type Stage } from "./stage.ts";

/** The iterator that users get. Closing it also interrupts a read that is under way, which then just ends. */
export function iterate<T>(stage: Stage<T>, epoch?: number): AsyncIterableIterator<T> {
  const pass = new Pass(epoch);
  const elements = elementsOf(stage, pass);
  return {
    [Symbol.asyncIterator]() {
      return this;
    },
    async next() {
      try {
        return await elements.next();
      } catch (error) {
        if (pass.signal.aborted) return { done: true, value: undefined };
        pass.stop();
        // A stage that reads ahead fails while nobody awaits it.
        throw showCaller(error);
      }
    },
    return() {
      pass.stop();
      return elements.return();
    },
  };
}
