import type * as node from "./progress.node.ts";

/** A console cannot redraw a bar, so it gets only the last line. */
export const startProgress: typeof node.startProgress = (title) => ({
  update() {},
  stop(outcome) {
    if (outcome) console.log(`${title}  ${outcome.summary}`);
  },
});
