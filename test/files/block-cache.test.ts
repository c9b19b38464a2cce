import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import * as tf from "../../src/index.ts";
import { openFile } from "../../src/io/files.ts";
import { expectRejection } from "../support/expect.ts";
import { serve } from "../support/server.ts";
import { pattern } from "./contract.ts";
import { DEFAULT_SETTINGS, mapStore } from "./map-store.ts";

const { gfile } = tf.io;
const BYTES = pattern(95);

afterEach(() => {
  vi.restoreAllMocks();
  gfile.configure(DEFAULT_SETTINGS);
});

/** A file of ten blocks, and the offsets that have been fetched from it. */
function remoteFile(cache: tf.io.gfile.BlockCacheOptions = {}, onRead: () => unknown = () => {}) {
  gfile.configure({ cache: { blockBytes: 10, ...cache }, requests: { initialDelayMs: 0 } });
  const fetched: unknown[] = [];
  const { root, put } = mapStore((call, _, offset) => call === "read" && fetched.push(offset) && onRead());
  put("file", BYTES);
  const path = `${root}file`;
  const read = (offset: number, length = 1, signal?: AbortSignal) => gfile.readFile(path, { offset, length, signal });
  return { path, read, fetched, replace: (bytes: Uint8Array) => put("file", bytes) };
}

test("any range has the right bytes, whatever the sizes", async () => {
  const ranges = fc.array(fc.tuple(fc.nat(100), fc.nat(100)), { maxLength: 4 });
  const agrees = fc.asyncProperty(
    fc.integer({ min: 1, max: 120 }),
    fc.nat(120),
    ranges,
    async (blockBytes, maxBytes, wanted) => {
      const { read } = remoteFile({ blockBytes, maxBytes });
      const expected = wanted.map(([offset, length]) => BYTES.slice(offset, offset + length));
      expect(await Promise.all(wanted.map(([offset, length]) => read(offset, length)))).toEqual(expected);
    },
  );
  await fc.assert(agrees, { seed: 1, numRuns: 40 });
});

test("the least recently used block goes at the cap", async () => {
  const { read, fetched } = remoteFile({ maxBytes: 20 });
  for (const offset of [1, 11, 2, 21, 3, 12]) await read(offset);
  expect(fetched).toEqual([0, 10, 20, 10]);
});

test("a stale block is fetched again", async () => {
  const { read, fetched } = remoteFile({ maxStalenessMs: 1000 });
  const clock = vi.spyOn(performance, "now");
  for (const time of [0, 999, 1000]) {
    clock.mockReturnValue(time);
    await read(time % 7);
  }
  expect(fetched).toEqual([0, 0]);
});

test("concurrent readers share a fetch, which outlives one that gives up", async () => {
  let release = () => {};
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  const { read, fetched } = remoteFile({}, () => held);
  const stop = new AbortController();
  const [first, second] = [read(1, 1, stop.signal), read(2)];
  await setImmediate();
  stop.abort();
  await expectRejection(first, "CANCELLED");
  release();
  expect([await second, fetched]).toEqual([Uint8Array.of(2), [0]]);
});

test("a changed object is read afresh, and an open file never mixes two versions", async () => {
  const { path, read, replace } = remoteFile();
  const file = await openFile(path);
  await file.read(0, 10);
  replace(pattern(95, 100));
  await expectRejection(file.read(5, 10), "ABORTED", /replaced/);
  expect(await read(1)).toEqual(Uint8Array.of(101));
  replace(pattern(95, 200));
  expect(await read(1)).toEqual(Uint8Array.of(201));
});

test("a whole read starts again when the object changes under it", async () => {
  const file = remoteFile({}, () => file.fetched.length === 7 && file.replace(pattern(50, 9)));
  expect(await gfile.readFile(file.path)).toEqual(pattern(50, 9));
});

test("only UNAVAILABLE is retried, and only so often", async () => {
  const failures: tf.StatusCode[] = ["UNAVAILABLE", "UNAVAILABLE"];
  const { read, fetched } = remoteFile({}, () => {
    if (failures.length > 0) throw new tf.StatusError(failures.pop()!, "no");
  });
  expect([await read(1), fetched.length]).toEqual([Uint8Array.of(1), 3]);
  failures.push("PERMISSION_DENIED");
  await expectRejection(read(11), "PERMISSION_DENIED");
  failures.push(...new Array(6).fill("UNAVAILABLE"));
  await expectRejection(read(11), "UNAVAILABLE", /file in 6 attempts: no/);
  expect(fetched).toHaveLength(10);
});

test("a store that never answers is UNAVAILABLE", async () => {
  const { read } = remoteFile({}, () => new Promise(() => {}));
  gfile.configure({ requests: { attempts: 2, timeoutMs: 5 } });
  await expectRejection(read(1), "UNAVAILABLE", /no answer/);
});

test("a web server's files are cached by their ETag", async () => {
  gfile.configure({ cache: { blockBytes: 10 } });
  let version = 0;
  const ranges: string[] = [];
  const url = await serve(({ headers: { range = "" } }, response) => {
    const [first, last] = range.match(/\d+/g)!.map(Number);
    if (last > 0) ranges.push(range);
    response.writeHead(206, { ETag: `"${version}"`, "Content-Range": `bytes ${first}-${last}/95` });
    response.end(pattern(95, version).subarray(first, last + 1));
  });
  const file = await openFile(url);
  expect([await file.read(1, 1), await file.read(2, 1)]).toEqual([Uint8Array.of(1), Uint8Array.of(2)]);
  expect(ranges).toEqual(["bytes=0-9"]);
  version = 50;
  await expectRejection(file.read(9, 2), "ABORTED");
  expect(await gfile.readFile(url, { offset: 1, length: 1 })).toEqual(Uint8Array.of(51));
});
