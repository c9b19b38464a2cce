import type * as tf from "tensorloom";
import { expect, test } from "vitest";

/** What every configuration store does. `open` gives a new client of the same one. */
export function testStore(open: (prefix: string) => tf.distribute.ConfigStore): void {
  test("of several inserts of one key, exactly one succeeds", async () => {
    const values = ["", "naïve\n😀", "third"];
    const outcomes = await Promise.allSettled(values.map((value) => open("insert").insert("key", value)));
    const codes = outcomes.map((outcome) => (outcome.status === "rejected" ? outcome.reason.code : "OK"));
    expect(codes.toSorted()).toEqual(["ALREADY_EXISTS", "ALREADY_EXISTS", "OK"]);
    expect(await open("insert").get("/key/")).toBe(values[codes.indexOf("OK")]);
  });

  test("a get waits for the insert, until its timeout or its signal", async () => {
    const waiting = open("get").get("late");
    await expect(open("get").get("late", { timeoutMs: 30 })).rejects.toMatchObject({ code: "DEADLINE_EXCEEDED" });
    await expect(open("get").get("late", { signal: AbortSignal.abort() })).rejects.toMatchObject({ code: "CANCELLED" });
    await open("get").insert("late", "naïve\n😀");
    expect(await waiting).toBe("naïve\n😀");
  });

  test("a delete frees the key and those below it, and no others", async () => {
    const store = open("delete");
    for (const key of ["a", "a/b", "a0", "a.b"]) await store.insert(key, key);
    await open("other").insert("a", "");
    await store.delete("a");
    await store.delete("missing");
    for (const key of ["a", "a//b"]) await store.insert(key, "again");
    const found = await Promise.all(["a", "a/b", "a0", "a.b"].map((key) => store.get(key)));
    expect([...found, await open("other").get("a")]).toEqual(["again", "again", "a0", "a.b", ""]);
  });

  test("an empty key and a value that is no text are refused", async () => {
    await expect(open("bad").delete("/")).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    await expect(open("bad").insert("key", 1 as never)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  });
}
