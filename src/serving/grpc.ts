// PredictionService, ModelService and gRPC's health check.

import { promisify } from "node:util";
import { create, type DescMessage, type MessageInitShape, type MessageShape, toBinary } from "@bufbuild/protobuf";
import { anyPack } from "@bufbuild/protobuf/wkt";
import type { handleUnaryCall, ServerUnaryCall } from "@grpc/grpc-js";
import { invalidArgument, messageOf, notFound, StatusError, unavailable } from "../core/errors.ts";
import { missingPeer } from "../core/peers.ts";
import { decodeMessage } from "../formats/message.ts";
import * as protos from "../formats/protos/serving_pb.ts";
import { tensorToProto } from "../formats/tensor-proto.ts";
import type { ServerCore } from "./admission.ts";
import { modelsOfConfig } from "./config-files.ts";
import { classify, multiInference, predict, regress } from "./inference.ts";
import type { ListenOptions } from "./options.ts";
import type { Servable } from "./servable.ts";
import { numberOf, OK, type Status, statusOf } from "./status.ts";

export const loadGrpc = () => import("@grpc/grpc-js").catch(missingPeer("@grpc/grpc-js", "Serving gRPC"));

type Method = (request: Buffer, signal: AbortSignal) => Promise<Uint8Array>;

/** Messages are decoded here and not by the library, so that a damaged one is INVALID_ARGUMENT. */
const method =
  <Request extends DescMessage, Response extends DescMessage>(
    request: Request,
    response: Response,
    answer: (message: MessageShape<Request>, signal: AbortSignal) => Promise<NoInfer<MessageInitShape<Response>>>,
  ): Method =>
  async (bytes, signal) =>
    toBinary(response, create(response, await answer(decodeMessage(request, bytes), signal)));

const statusProto = (status: Status) => ({ errorCode: numberOf(status), errorMessage: status.message });

function predictionService({ manager, admission }: ServerCore, { packOutputs }: ListenOptions): Record<string, Method> {
  const infer = <T>(name: string, spec: protos.ModelSpec | undefined, run: (servable: Servable) => Promise<T>) =>
    admission.admit({ model: spec?.name ?? "", method: name, protocol: "GRPC" }, async () => run(manager.find(spec)));
  return {
    Predict: method(protos.PredictRequestSchema, protos.PredictResponseSchema, async (request, signal) => {
      const reply = await infer("Predict", request.modelSpec, (servable) => predict(servable, request, signal));
      const outputs = Object.entries(reply.outputs).map(
        ([name, tensor]) => [name, tensorToProto(tensor.host(), packOutputs ? undefined : "list")] as const,
      );
      return { modelSpec: reply.modelSpec, outputs: Object.fromEntries(outputs) };
    }),
    Classify: method(protos.ExamplesRequestSchema, protos.ClassificationResponseSchema, (request, signal) =>
      infer("Classify", request.modelSpec, (servable) => classify(servable, request, signal)),
    ),
    Regress: method(protos.ExamplesRequestSchema, protos.RegressionResponseSchema, (request, signal) =>
      infer("Regress", request.modelSpec, (servable) => regress(servable, request, signal)),
    ),
    MultiInference: method(protos.MultiInferenceRequestSchema, protos.MultiInferenceResponseSchema, (request, signal) =>
      infer("MultiInference", request.tasks[0]?.modelSpec, (servable) => multiInference(servable, request, signal)),
    ),
    GetModelMetadata: method(
      protos.GetModelMetadataRequestSchema,
      protos.GetModelMetadataResponseSchema,
      async ({ modelSpec, metadataField }) => {
        if (metadataField.length === 0)
          throw invalidArgument("GetModelMetadataRequest must specify at least one metadata_field");
        const other = metadataField.find((field) => field !== "signature_def");
        if (other !== undefined) throw invalidArgument(`Metadata field ${other} is not supported`);
        const servable = manager.find(modelSpec);
        const signature_def = anyPack(protos.SignatureDefMapSchema, servable.metadata);
        return { modelSpec: servable.spec(), metadata: { signature_def } };
      },
    ),
  };
}

const modelService = ({ manager }: ServerCore, { allowReload }: ListenOptions): Record<string, Method> => ({
  GetModelStatus: method(
    protos.GetModelMetadataRequestSchema,
    protos.GetModelStatusResponseSchema,
    async (request) => ({
      modelVersionStatus: manager.statuses(request.modelSpec).map(({ version, state, status }) => ({
        version,
        state: protos.ModelVersionStatus_State[state],
        status: statusProto(status),
      })),
    }),
  ),
  HandleReloadConfigRequest: method(
    protos.ReloadConfigRequestSchema,
    protos.ReloadConfigResponseSchema,
    async (request) => {
      if (!allowReload)
        throw new StatusError("PERMISSION_DENIED", "The server was not started with --allow_reload_config_requests.");
      await manager.configure(modelsOfConfig(request.config));
      return { status: statusProto(OK) };
    },
  ),
});

const [PREDICTION_SERVICE, MODEL_SERVICE] = ["tensorflow.serving.PredictionService", "tensorflow.serving.ModelService"];

const healthService = ({ manager }: ServerCore): Record<string, Method> => ({
  Check: method(protos.HealthCheckRequestSchema, protos.HealthCheckResponseSchema, async ({ service }) => {
    if (!["", PREDICTION_SERVICE, MODEL_SERVICE].includes(service)) throw notFound(`There is no service ${service}.`);
    return { status: protos.HealthCheckResponse_ServingStatus[manager.isReady ? "SERVING" : "NOT_SERVING"] };
  }),
});

/** Aborts when the client leaves or its deadline passes. Returns the function that stops following. */
function followCancellation(call: ServerUnaryCall<Buffer, Uint8Array>, controller: AbortController): () => void {
  const cancel = (): void => {
    const isLate = Date.now() >= Number(call.getDeadline());
    controller.abort(isLate ? new DOMException("Timed out.", "TimeoutError") : undefined);
  };
  call.once("cancelled", cancel);
  if (call.cancelled) cancel();
  return () => call.off("cancelled", cancel);
}

const handlerOf =
  (answer: Method): handleUnaryCall<Buffer, Uint8Array> =>
  (call, reply) => {
    const controller = new AbortController();
    answer(call.request, controller.signal)
      .finally(followCancellation(call, controller))
      .then(
        (bytes) => reply(null, bytes),
        (error) => reply({ code: numberOf(statusOf(error)), details: statusOf(error).message }),
      );
  };

export interface Listener {
  readonly port: number;
  /** Takes no more connections, and waits for the requests in progress. */
  close(): Promise<void>;
  /** Drops the connections that are left. */
  destroy(): void;
}

export async function listenGrpc(core: ServerCore, address: string, options: ListenOptions): Promise<Listener> {
  const grpc = await loadGrpc();
  const server = new grpc.Server({
    "grpc.max_receive_message_length": core.settings.maxRequestBytes,
    // With HTTP/2's default of 64 KB, a client would wait for the event loop many times in sending one image.
    "grpc-node.flow_control_window": 2 ** 22,
    "grpc.enable_channelz": 0,
  });
  const services = {
    [PREDICTION_SERVICE]: predictionService(core, options),
    [MODEL_SERVICE]: modelService(core, options),
    "grpc.health.v1.Health": healthService(core),
  };
  const toBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  for (const [service, methods] of Object.entries(services)) {
    for (const [name, answer] of Object.entries(methods))
      server.register(`/${service}/${name}`, handlerOf(answer), toBuffer, toBuffer, "unary");
  }
  const bind = promisify(server.bindAsync.bind(server));
  const port = await bind(address, grpc.ServerCredentials.createInsecure()).catch((cause) => {
    throw unavailable(`gRPC cannot listen on ${address}: ${messageOf(cause)}`, { cause });
  });
  return {
    port,
    close: () => new Promise((resolve) => server.tryShutdown(() => resolve())),
    destroy: () => server.forceShutdown(),
  };
}
