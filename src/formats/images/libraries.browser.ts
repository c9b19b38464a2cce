// A page cannot load a library synchronously, so the codecs come with the ops that use them.

import decoderCode from "@cwasm/jpeg-turbo/jpeg-turbo.wasm";
import { encode } from "fast-png";
import { decompressFrame, parseGIF } from "gifuct-js";
import type * as node from "./libraries.node.ts";

export const pngLibrary: typeof node.pngLibrary = () => ({ encode });
export const gifLibrary: typeof node.gifLibrary = () => ({ parseGIF, decompressFrame });
export const jpegDecoderCode: typeof node.jpegDecoderCode = () => decoderCode;
