// etcd's JSON gateway, which takes keys and values in base64.

import { base64Decode, base64Encode } from "@bufbuild/protobuf/wire";
import { invalidArgument, StatusError, statusCodes, unavailable } from "../../core/errors.ts";
import { plainCause } from "../../core/secrets.ts";
import { encodeText } from "../../core/text.ts";
import { joinPath } from "../../io/paths.ts";
import type { StoreBackend } from "./backend.ts";
import { withEitherSignal } from "./signals.ts";

/** Fields that have their default value are left out. */
interface Answer {
  readonly header?: object;
  readonly succeeded?: boolean;
  readonly kvs?: readonly { readonly value?: string }[];
  /** A failure has a message and a gRPC status number. */
  readonly code?: number;
  readonly message?: string;
}

const encode = (text: string): string => base64Encode(encodeText(text));
const decode = (text: string): string => new TextDecoder("utf-8", { ignoreBOM: true }).decode(base64Decode(text));

export function onEtcd(endpoint: string | URL, timeoutMs: number): StoreBackend {
  const url = URL.canParse(`${endpoint}`) ? new URL(endpoint) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
    throw invalidArgument("etcd must be an http or https URL without a user, such as http://127.0.0.1:2379.");
  const name = `etcd at ${url.origin}`;

  async function post(method: string, body: object, cancel?: AbortSignal): Promise<Answer> {
    const timeout = AbortSignal.timeout(timeoutMs);
    const ask = async (signal: AbortSignal): Promise<Answer | null> =>
      (await fetch(joinPath(`${url}`, "v3/kv", method), { method: "POST", body: JSON.stringify(body), signal })).json();
    const answer = await withEitherSignal(timeout, cancel, ask).catch((error) => {
      if (timeout.aborted) throw new StatusError("DEADLINE_EXCEEDED", `${name} has not answered in ${timeoutMs} ms.`);
      const cause = plainCause(error);
      throw unavailable(`${name} gives no answer: ${cause.message}`, { cause });
    });
    if (answer?.header) return answer;
    const code = statusCodes[(answer?.code ?? 0) - 1] ?? "UNAVAILABLE";
    throw new StatusError(code, `${name}: ${answer?.message ?? "the answer is not one of etcd's."}`);
  }

  return {
    async putIfAbsent(key, value) {
      const compare = [{ key: encode(key), target: "CREATE", result: "EQUAL", create_revision: 0 }];
      const success = [{ request_put: { key: encode(key), value: encode(value) } }];
      return (await post("txn", { compare, success })).succeeded ?? false;
    },
    async read(key, signal) {
      const [entry] = (await post("range", { key: encode(key) }, signal)).kvs ?? [];
      return entry && decode(entry.value ?? "");
    },
    async remove(key) {
      // "0" is the character after the slash.
      const ranges = [{ key: encode(key) }, { key: encode(`${key}/`), range_end: encode(`${key}0`) }];
      await post("txn", { success: ranges.map((range) => ({ request_delete_range: range })) });
    },
  };
}
