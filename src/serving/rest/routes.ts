// The REST API, with the health and metrics routes.

import { create } from "@bufbuild/protobuf";
import { cors } from "hono/cors";
import { Hono } from "hono/tiny";
import { invalidArgument, type StatusCode } from "../../core/errors.ts";
import { shareEventLoop } from "../../core/suspension.ts";
import { type ModelSpec, ModelSpecSchema } from "../../formats/protos/serving_pb.ts";
import { DEFAULT_SIGNATURE } from "../../models/source.ts";
import type { ServerCore } from "../admission.ts";
import { classify, regress } from "../inference.ts";
import { statusOf } from "../status.ts";
import { parseVersion } from "../storage.ts";
import { BodyTooLarge, readJson } from "./body.ts";
import { prometheusPage } from "./prometheus.ts";
import { classifyReply, columnReply, metadataReply, regressReply, rowReply, statusReply } from "./replies.ts";
import { examplesInput, predictInputs, signatureNameOf } from "./requests.ts";

/** The other statuses are 500. */
const HTTP_CODES: Partial<Record<StatusCode | "OK", number>> = {
  INVALID_ARGUMENT: 400,
  FAILED_PRECONDITION: 400,
  OUT_OF_RANGE: 400,
  UNAUTHENTICATED: 401,
  PERMISSION_DENIED: 403,
  NOT_FOUND: 404,
  ALREADY_EXISTS: 409,
  ABORTED: 409,
  RESOURCE_EXHAUSTED: 429,
  CANCELLED: 499,
  UNIMPLEMENTED: 501,
  UNAVAILABLE: 503,
  DEADLINE_EXCEEDED: 504,
};

const MODEL_PATH =
  /^\/v1\/models(?:\/([^/:]+))?(?:\/versions\/(\d+)|\/labels\/([^/:]+))?(|\/metadata|:predict|:classify|:regress)$/i;

const jsonResponse = (text: string, status = 200): Response =>
  new Response(`${text}\n`, { status, headers: { "Content-Type": "application/json" } });

function errorResponse(error: unknown): Response {
  const { code, message } = statusOf(error);
  const status = error instanceof BodyTooLarge ? 413 : (HTTP_CODES[code] ?? 500);
  return jsonResponse(JSON.stringify({ error: message }), status);
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch (cause) {
    throw invalidArgument(`Failed to decode ${part} in the path.`, { cause });
  }
}

function specOf(name?: string, version?: string, label?: string): ModelSpec {
  if (!name) throw invalidArgument("Missing model name in request.");
  const spec = { name: decoded(name) };
  if (label)
    return create(ModelSpecSchema, { ...spec, versionChoice: { case: "versionLabel", value: decoded(label) } });
  if (!version) return create(ModelSpecSchema, spec);
  const value = parseVersion(version);
  if (value === undefined) throw invalidArgument(`Failed to convert version: ${version} to numeric.`);
  return create(ModelSpecSchema, { ...spec, versionChoice: { case: "version", value: { value } } });
}

async function infer(core: ServerCore, request: Request, spec: ModelSpec, method: string, signal: AbortSignal) {
  const numbers = { bigints: true, wholeFloats: method !== "predict" };
  const body = await readJson(request, core.settings.maxRequestBytes, numbers, signal);
  await shareEventLoop();
  const signatureName = signatureNameOf(body) || DEFAULT_SIGNATURE;
  const servable = core.manager.find(spec);
  if (method !== "predict") {
    const examples = { modelSpec: { ...spec, signatureName }, input: examplesInput(body) };
    if (method === "classify") return classifyReply((await classify(servable, examples, signal)).result);
    return regressReply((await regress(servable, examples, signal)).result);
  }
  const signature = servable.signature(signatureName);
  if (!signature) throw invalidArgument(`Serving signature name: "${signatureName}" not found in signature def`);
  const call = { signature: signature.name, inputs: predictInputs(body, signature), signal };
  // Returning here lets the parsed body, which is many times the size of its tensors, be freed during the wait.
  return servable.scheduler.run(call).then(body.instances === undefined ? columnReply : rowReply);
}

/** Runs `work` with a signal that fires when the client leaves, or the time is up. */
async function withDeadline<T>(request: Request, timeoutMs: number, work: (signal: AbortSignal) => Promise<T>) {
  const controller = new AbortController();
  const cancel = (): void => controller.abort();
  const timer = setTimeout(() => controller.abort(new DOMException("Timed out.", "TimeoutError")), timeoutMs);
  request.signal.addEventListener("abort", cancel);
  if (request.signal.aborted) cancel();
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    request.signal.removeEventListener("abort", cancel);
  }
}

async function answerModelRequest(core: ServerCore, request: Request): Promise<string> {
  const { pathname } = new URL(request.url);
  const [match, name, version, label, suffix] = MODEL_PATH.exec(pathname) ?? [];
  const expected = suffix?.startsWith(":") ? ["POST"] : ["GET", "HEAD"];
  if (!match || !expected.includes(request.method))
    throw invalidArgument(`Malformed request: ${request.method} ${pathname}`);
  const [spec, method] = [specOf(name, version, label), suffix.slice(1).toLowerCase()];
  if (method === "") return statusReply(core.manager.statuses(spec));
  if (method === "metadata") return metadataReply(core.manager.find(spec));
  return core.admission.admit({ model: spec.name, method, protocol: "REST" }, () =>
    withDeadline(request, core.settings.timeoutMs, (signal) => infer(core, request, spec, method, signal)),
  );
}

export interface RestApi {
  fetch(request: Request): Promise<Response>;
  /** Whether a path is one of its own. */
  handles(path: string): boolean;
}

export function createRestApi(core: ServerCore): RestApi {
  const { manager, settings } = core;
  const pages: Record<string, () => Response> = {
    "/healthz": () => new Response("ok\n"),
    "/readyz": () => (manager.isReady ? new Response("ready\n") : new Response("not ready\n", { status: 503 })),
  };
  if (settings.metricsPath !== null) {
    const headers = { "Content-Type": "text/plain; version=0.0.4; charset=utf-8" };
    pages[settings.metricsPath] = () => new Response(prometheusPage(), { headers });
  }
  const app = new Hono();
  if (settings.cors) app.use("/v1/*", cors({ allowMethods: ["POST", "GET"], allowHeaders: ["Content-Type"] }));
  for (const [path, page] of Object.entries(pages)) app.get(path, page);
  app.all("/v1/*", ({ req }) => answerModelRequest(core, req.raw).then(jsonResponse, errorResponse));
  app.notFound(({ req }) => jsonResponse(JSON.stringify({ error: `There is nothing at ${req.path}.` }), 404));
  app.onError(errorResponse);
  return {
    fetch: async (request) => app.fetch(request),
    handles: (path) => Object.hasOwn(pages, path) || /^\/v1\/models(\/|$)/.test(path),
  };
}
