// Unary gRPC calls to one server.

import {
  create,
  type DescMessage,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import { StatusError, statusCodes } from "../../core/errors.ts";
import { missingPeer } from "../../core/peers.ts";

export interface RpcMethod<Request extends DescMessage, Response extends DescMessage> {
  readonly path: string;
  readonly request: Request;
  readonly response: Response;
}

export interface RpcOptions {
  readonly timeoutMs?: number;
  /** Whether to wait for a server that is not up yet. Otherwise that is UNAVAILABLE at once. */
  readonly waitForReady?: boolean;
  /** The call fails with the signal's reason. */
  readonly signal?: AbortSignal;
}

export interface Channel {
  call<Request extends DescMessage, Response extends DescMessage>(
    method: RpcMethod<Request, Response>,
    request: MessageInitShape<Request>,
    options?: RpcOptions,
  ): Promise<MessageShape<Response>>;
  close(): void;
}

/** `name` starts the message of each error. */
export async function openChannel(address: string, name: string): Promise<Channel> {
  const grpc = await import("@grpc/grpc-js").catch(missingPeer("@grpc/grpc-js", "Connecting to TensorFlow servers"));
  const client = new grpc.Client(`dns:${address}`, grpc.credentials.createInsecure(), {
    "grpc.max_receive_message_length": -1,
    "grpc.max_reconnect_backoff_ms": 1000,
    // A cluster's hosts are reached directly, whatever proxy the environment names for the web.
    "grpc.enable_http_proxy": 0,
  });
  return {
    call: (method, request, { timeoutMs, waitForReady, signal } = {}) =>
      new Promise((resolve, reject) => {
        signal?.throwIfAborted();
        const cancel = (): void => call.cancel();
        const bytes = toBinary(method.request, create(method.request, request));
        const call = client.makeUnaryRequest(
          method.path,
          (message: Uint8Array) => Buffer.from(message.buffer, message.byteOffset, message.byteLength),
          (message) => fromBinary(method.response, message),
          bytes,
          new grpc.Metadata({ waitForReady }),
          timeoutMs === undefined ? {} : { deadline: Date.now() + timeoutMs },
          (error, response) => {
            signal?.removeEventListener("abort", cancel);
            if (!error) resolve(response as NonNullable<typeof response>);
            else if (signal?.aborted) reject(signal.reason);
            else reject(new StatusError(statusCodes[error.code - 1], `${name}: ${error.details}`, { cause: error }));
          },
        );
        signal?.addEventListener("abort", cancel);
      }),
    close: () => client.close(),
  };
}
