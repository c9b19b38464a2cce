// Reads an object's `#private` fields through V8's inspector, since the language has no way to list them.

import type { Runtime, Session } from "node:inspector";
import { createRequire } from "../../core/koffi.node.ts";
import { mayInspect } from "../../core/permissions.node.ts";

/** The inspector names objects by ids of its own, so they pass to it and back through this global. */
const EXCHANGE = "tensorloom.inspected";

/** A session on the calling thread answers before `post` returns. */
function ask<Answer>(session: Session, method: string, parameters: object): Answer {
  let outcome: [Error | null, unknown] | undefined;
  session.post(method, parameters, (error, answer) => {
    outcome = [error, answer];
  });
  if (!outcome || outcome[0]) throw outcome?.[0];
  return outcome[1] as Answer;
}

/** The fields that hold objects, by name. It is `undefined` where the runtime has no inspector that answers at once. */
export function privateFieldsOf(object: object): [name: string, value: object][] | undefined {
  if (!mayInspect()) return undefined;
  const { Session } = createRequire(process.execPath)("node:inspector") as typeof import("node:inspector");
  const [session, exchange] = [new Session(), [object]];
  Reflect.set(globalThis, Symbol.for(EXCHANGE), exchange);
  session.connect();
  try {
    const exchanged = `globalThis[Symbol.for("${EXCHANGE}")]`;
    const { result } = ask<Runtime.EvaluateReturnType>(session, "Runtime.evaluate", { expression: `${exchanged}[0]` });
    const { privateProperties = [] } = ask<{ privateProperties?: Runtime.InternalPropertyDescriptor[] }>(
      session,
      "Runtime.getProperties",
      { objectId: result.objectId, ownProperties: true },
    );
    return privateProperties.flatMap(({ name, value }): [string, object][] => {
      if (value?.type !== "object" || !value.objectId) return [];
      const functionDeclaration = `function () { ${exchanged}[0] = this; }`;
      ask(session, "Runtime.callFunctionOn", { objectId: value.objectId, functionDeclaration });
      return [[name, exchange[0]]];
    });
  } finally {
    session.disconnect();
    Reflect.deleteProperty(globalThis, Symbol.for(EXCHANGE));
  }
}
