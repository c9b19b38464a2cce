import { showCaller } from "../core/stack.ts";
import { IteratorContext } from "./iterator-context.ts";
import { elementsOf, type Stage } from "./stage.ts";

/** The public iterator over a stage. Closing it also interrupts a pending read, which then reports `done`. */
export function iterate<T>(stage: Stage<T>, context = new IteratorContext()): AsyncIterableIterator<T> {
  const elements = elementsOf(stage, context);
  return {
    [Symbol.asyncIterator]() {
      return this;
    },
    async next() {
      try {
        return await elements.next();
      } catch (error) {
        if (context.signal.aborted) return { done: true, value: undefined };
        context.stop();
        // A prefetching stage fails with no user frame on the stack, so add the caller's.
        throw showCaller(error);
      }
    },
    return() {
      context.stop();
      return elements.return();
    },
  };
}
