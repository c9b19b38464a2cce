// Prepares RGB images with values from 0 to 255, and the channels last, as each family was trained.

import { reverse } from "../../api/array/index.ts";
import type { Values } from "../../core/create.ts";
import type { Tensor } from "../../core/tensor.ts";
import { div, sub } from "../../ops/compose.ts";
import { toFloat } from "../operations/dtypes.ts";
import { toTensor } from "../targets.ts";

export const IMAGENET_MEAN = [0.485, 0.456, 0.406];
export const IMAGENET_DEVIATION = [0.229, 0.224, 0.225];

const family = (prepare: (x: Tensor) => Tensor) => ({
  preprocessInput: (images: Tensor | Values): Tensor => prepare(toFloat(toTensor(images))),
});

/** BGR, centered on the mean of ImageNet. */
export const caffe = family((x) => sub(reverse(x, [-1]), [103.939, 116.779, 123.68]));
export const symmetric = family((x) => sub(div(x, 127.5), 1));
export const standardized = family((x) => div(sub(div(x, 255), IMAGENET_MEAN), IMAGENET_DEVIATION));
/** For models that begin with their own preprocessing. */
export const unchanged = family((x) => x);
