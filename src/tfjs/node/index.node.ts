// `tensorloom/tfjs-node`: the API of @tensorflow/tfjs-node, on our back end under the name that programs expect.

import "../../ops/common.ts";
import "../../graph/index.ts";
import * as tfjs from "@tensorflow/tfjs";
import { register } from "../backend.ts";
import { EpochLogger, summaryFileWriter, tensorBoard } from "./callbacks.ts";
import { fileRouter, fileSystem } from "./file-system.node.ts";
import { decodeBmp, decodeGif, decodeImage, decodeJpeg, decodePng, encodeJpeg, encodePng } from "./images.ts";
import { getMetaGraphsFromSavedModel, getNumOfSavedModels, loadSavedModel } from "./saved-model.ts";

export * from "@tensorflow/tfjs";

register("tensorflow", 3);
// The back end starts synchronously, so it is in use once this returns.
void tfjs.setBackend("tensorflow");
tfjs.io.registerLoadRouter(fileRouter);
tfjs.io.registerSaveRouter(fileRouter);
tfjs.registerCallbackConstructor(1, EpochLogger);

const nodeHTTPRequest = (path: string, requestInit?: RequestInit, weightPathPrefix?: string): tfjs.io.IOHandler =>
  tfjs.io.http(path, { requestInit, weightPathPrefix });

export const io: typeof tfjs.io & { fileSystem: typeof fileSystem; nodeHTTPRequest: typeof nodeHTTPRequest } = {
  ...tfjs.io,
  fileSystem,
  nodeHTTPRequest,
};

export const version: typeof tfjs.version & { "tfjs-node": string } = {
  ...tfjs.version,
  "tfjs-node": tfjs.version.tfjs,
};

export const node = {
  decodeBmp,
  decodeGif,
  decodeImage,
  decodeJpeg,
  decodePng,
  encodeJpeg,
  encodePng,
  getMetaGraphsFromSavedModel,
  getNumOfSavedModels,
  loadSavedModel,
  summaryFileWriter,
  tensorBoard,
};
