import type * as node from "./progress.node.ts";

/** A console cannot redraw a bar, so it gets only the last line. */
export const startProgress: typeof node.startProgress = (title) => ({
  update() {},
  stop(figures) {
    if (figures !== undefined) console.log(`${title}  ${figures}`);
  },
});
