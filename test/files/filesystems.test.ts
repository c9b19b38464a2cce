import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { listFolder, openFile, readFile, resolveInside, stat, writeFile } from "../../src/io/files.ts";
import { baseName, joinPath, parentOf, withSuffix } from "../../src/io/paths.ts";
import { expectRejection } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { serve, serveFolder } from "../support/server.ts";

const BYTES = Uint8Array.from({ length: 1000 }, (_, i) => i % 251);

const places: Record<string, (folder: string) => Promise<string>> = {
  "a local path": async (folder) => folder,
  "file://": async (folder) => pathToFileURL(folder).href,
  "http://": async (folder) => (await serveFolder(folder)).url,
  "a server without ranges": async (folder) => (await serveFolder(folder, { ranges: false })).url,
};

test.each(Object.keys(places))("%s gives whole files, parts and sizes", async (kind) => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "a b#%.bin"), BYTES);
  writeFileSync(join(folder, "empty"), "");
  const base = await places[kind](folder);
  const path = joinPath(base, "a b#%.bin");

  expect(baseName(path)).toBe("a b#%.bin");
  expect(await readFile(path)).toEqual(BYTES);
  expect(await stat(path)).toEqual({ isDirectory: false, size: 1000 });
  const file = await openFile(path);
  expect(await file.read(990, 10)).toEqual(BYTES.slice(990));
  expect(await file.read(1000, 0)).toHaveLength(0);
  await expectRejection(file.read(990, 2 ** 50), "DATA_LOSS", /offset 990/);
  expect((await openFile(joinPath(base, "empty"))).size).toBe(0);
  expect(await stat(joinPath(base, "missing"))).toBeUndefined();
  await expectRejection(readFile(joinPath(base, "missing")), "NOT_FOUND", /missing/);
});

test("a server without ranges sends a file only once", async () => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "file"), BYTES);
  const { url, requests } = await serveFolder(folder, { ranges: false });
  const file = await openFile(`${url}/file`);
  await Promise.all([file.read(0, 5), file.read(5, 5)]);
  expect(requests).toHaveLength(1);
});

test("HTTP failures are status errors", async () => {
  const url = await serve((request, response) => {
    if (request.url === "/silent") return;
    if (request.url !== "/cut") return response.writeHead(Number(request.url!.slice(1))).end();
    response.writeHead(200, { "Content-Length": 100 }).write("short", () => response.destroy());
  });
  await expectRejection(readFile(`${url}/403`), "PERMISSION_DENIED");
  await expectRejection(readFile(`${url}/503`), "UNAVAILABLE");
  await expectRejection(readFile(`${url}/cut`), "UNAVAILABLE");
  await expectRejection(readFile(`${url}/silent`, AbortSignal.timeout(20)), "DEADLINE_EXCEEDED");
  await expectRejection(writeFile(`${url}/200`, BYTES), "UNIMPLEMENTED");
  await expectRejection(readFile("nowhere://file"), "UNIMPLEMENTED", /http:\/\//);
});

test("a write makes its folders, and one that fails changes nothing", async () => {
  const path = join(temporaryFolder(), "new", "file");
  await writeFile(path, [BYTES.subarray(0, 10), BYTES.subarray(10)]);
  function* failing() {
    yield Uint8Array.of(1);
    throw new Error("no more");
  }
  await expect(writeFile(path, failing())).rejects.toThrow("no more");
  expect(new Uint8Array(readFileSync(path))).toEqual(BYTES);
  expect(await listFolder(parentOf(path))).toEqual(["file"]);
  await expectRejection(writeFile(parentOf(path), BYTES), "FAILED_PRECONDITION");
  expect(readdirSync(parentOf(parentOf(path)))).toEqual(["new"]);
});

test("neighbouring URLs keep the host and the query", () => {
  expect(joinPath(parentOf("https://host/a/b?key=1/2"), "c")).toBe("https://host/a/c?key=1/2");
  expect(withSuffix("https://host/a?key", ".index")).toBe("https://host/a.index?key");
  expect(withSuffix("https://host?key", ".index")).toBe("https://host/.index?key");
  expect([parentOf("a"), parentOf("/a"), parentOf("a/b/")]).toEqual([".", "/", "a"]);
});

test("a name from a file cannot leave its folder", async () => {
  const outer = temporaryFolder();
  const folder = join(outer, "model");
  mkdirSync(folder);
  for (const path of [join(folder, "inside"), join(outer, "model-private")]) writeFileSync(path, "");
  symlinkSync(join(outer, "model-private"), join(folder, "link"));
  symlinkSync(folder, join(outer, "alias"));

  expect(await resolveInside(join(outer, "alias"), "inside")).toBe(join(outer, "alias", "inside"));
  for (const name of ["../model-private", join(outer, "model-private"), "link", "..\\model-private"]) {
    await expectRejection(resolveInside(folder, name), "PERMISSION_DENIED");
  }
});
