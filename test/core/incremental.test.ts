import { expect, test } from "vitest";
import { Incremental, mapStepwise } from "../../src/core/incremental.ts";
import { runLater } from "../../src/core/suspension.ts";

function busy(milliseconds: number): void {
  for (const end = performance.now() + milliseconds; performance.now() < end; );
}

test("callers share one piece of work, which lets timers run and outlives a caller that is aborted", async () => {
  const visited: number[] = [];
  const squares = new Incremental("graph", () =>
    mapStepwise([1, 2, 3, 4, 5, 6], (n) => {
      busy(10);
      return visited.push(n) ** 2;
    }),
  );
  const controller = new AbortController();
  setTimeout(() => controller.abort());
  await expect(runLater(squares.get(), controller.signal)).rejects.toMatchObject({ code: "CANCELLED" });
  expect(squares.isDone).toBe(false);
  const results = await Promise.all([runLater(squares.get()), runLater(squares.get())]);
  expect([...results, squares.now()]).toEqual(new Array(3).fill([1, 4, 9, 16, 25, 36]));
  expect(visited).toEqual([1, 2, 3, 4, 5, 6]);
});

test("work that failed starts again", () => {
  let attempts = 0;
  const value = new Incremental("graph", () => mapStepwise([0], () => (++attempts === 1 ? JSON.parse("{") : attempts)));
  expect(() => value.now()).toThrow(SyntaxError);
  expect(value.now()).toEqual([2]);
});
