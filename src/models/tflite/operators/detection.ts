// TFLite_Detection_PostProcess, which ends the detectors of the Object Detection API: it decodes boxes from anchors, and
// suppresses those that overlap.

import { fromValues } from "../../../core/create.ts";
import { invalidArgument } from "../../../core/errors.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { readOptionMap } from "../../../formats/tflite/custom-options.ts";
import { ConcatV2, Split, Unpack } from "../../../ops/array/joins.ts";
import { Pad } from "../../../ops/array/pads.ts";
import { Tile } from "../../../ops/array/reorder.ts";
import { Fill } from "../../../ops/array/shapes.ts";
import { Slice } from "../../../ops/array/slices.ts";
import { add, div, mul, reshape, sub } from "../../../ops/compose.ts";
import { NonMaxSuppressionV4 } from "../../../ops/image/detection.ts";
import { GatherV2 } from "../../../ops/indexing/gather.ts";
import { Less } from "../../../ops/math/comparison.ts";
import { FloorDiv } from "../../../ops/math/division.ts";
import { Exp } from "../../../ops/math/exponential.ts";
import { NextAfter } from "../../../ops/math/rounding.ts";
import { Minimum, SelectV2 } from "../../../ops/math/selection.ts";
import { Range } from "../../../ops/math/sequences.ts";
import { TopKV2 } from "../../../ops/nn/top-k.ts";
import { Max } from "../../../ops/reduction/reduce.ts";
import { cast } from "../quantization.ts";
import type { OperatorSite } from "../site.ts";

const DEFAULTS = {
  max_detections: 0,
  max_classes_per_detection: 1,
  detections_per_class: 100,
  use_regular_nms: false,
  nms_score_threshold: 0,
  nms_iou_threshold: 0,
  num_classes: 0,
  y_scale: 1,
  x_scale: 1,
  h_scale: 1,
  w_scale: 1,
};

type Options = typeof DEFAULTS;

/** The first `count` rows are valid. */
interface Detections {
  readonly anchors: Tensor;
  readonly classes: Tensor;
  readonly scores: Tensor;
  readonly count: Tensor;
}

const rowsOf = (params: Tensor, indices: Tensor): Tensor => GatherV2({ params, indices, axis: 0 });
const upTo = (limit: number): Tensor => Range({ start: fromValues(0, "int32"), limit, delta: 1 });

/** From a center and a size, relative to the anchor's, to two corners. Keypoints after the fourth number are dropped. */
function decodeBoxes(encodings: Tensor, anchors: Tensor, { y_scale, x_scale, h_scale, w_scale }: Options): Tensor {
  const halves = (value: Tensor): readonly Tensor[] => Split({ split_dim: 1, value }, { num_split: 2 });
  const encoded = reshape(Slice({ input: encodings, begin: [0, 0, 0], size: [-1, -1, 4] }), [-1, 4]);
  const [offset, logSize] = halves(div(encoded, [y_scale, x_scale, h_scale, w_scale]));
  const [anchorCenter, anchorSize] = halves(anchors);
  const center = add(mul(offset, anchorSize), anchorCenter);
  const reach = mul(mul(Exp({ x: logSize }), 0.5), anchorSize);
  return ConcatV2({ values: [sub(center, reach), add(center, reach)], axis: 1 });
}

const suppress = (boxes: Tensor, scores: Tensor, limit: number, options: Options) =>
  NonMaxSuppressionV4(
    {
      boxes,
      scores,
      max_output_size: limit,
      iou_threshold: options.nms_iou_threshold,
      // TFLite keeps a score that equals the threshold.
      score_threshold: NextAfter({ x1: options.nms_score_threshold, x2: -Infinity }),
    },
    { pad_to_max_output_size: true },
  );

/** Suppresses by each anchor's best score, whatever its class. */
function acrossClasses(boxes: Tensor, scores: Tensor, options: Options): Detections {
  const best = Max({ input: scores, reduction_indices: [1] });
  const { selected_indices, valid_outputs } = suppress(boxes, best, options.max_detections, options);
  const k = Math.min(options.max_classes_per_detection, options.num_classes);
  const { values, indices } = TopKV2({ input: rowsOf(scores, selected_indices), k });
  const anchors = Tile({ input: reshape(selected_indices, [-1, 1]), multiples: [1, k] });
  return { anchors, classes: indices, scores: values, count: valid_outputs };
}

/** Suppresses within each class, and takes the best of all that remain. */
function withinClasses(boxes: Tensor, scores: Tensor, options: Options): Detections {
  const { max_detections, num_classes } = options;
  const limit = Math.min(options.detections_per_class, max_detections);
  const kept = Unpack({ value: scores }, { num: num_classes, axis: 1 }).map((ofClass) => {
    const { selected_indices: anchors, valid_outputs: count } = suppress(boxes, ofClass, limit, options);
    return {
      anchors,
      count,
      scores: SelectV2({ condition: Less({ x: upTo(limit), y: count }), t: rowsOf(ofClass, anchors), e: -Infinity }),
    };
  });
  const joined = (parts: readonly Tensor[], filler: number): Tensor =>
    ConcatV2({
      values: [...parts, Fill({ dims: [max_detections], value: fromValues(filler, parts[0].dtype) })],
      axis: 0,
    });
  const best = TopKV2({
    input: joined(
      kept.map((part) => part.scores),
      -Infinity,
    ),
    k: max_detections,
  });
  const indices = reshape(best.indices, [-1, 1]);
  return {
    anchors: rowsOf(
      joined(
        kept.map(({ anchors }) => anchors),
        0,
      ),
      indices,
    ),
    classes: FloorDiv({ x: indices, y: limit }),
    scores: reshape(best.values, [-1, 1]),
    count: Minimum({ x: kept.map(({ count }) => count).reduce((x, y) => add(x, y)), y: max_detections }),
  };
}

/** Gives boxes, classes, scores and their count. Rows beyond the count are zero. */
export function detectionPostProcess(site: OperatorSite): Tensor[] {
  const options = readOptionMap(site.operator.customOptions, DEFAULTS);
  const { num_classes, max_detections, max_classes_per_detection } = options;
  const columns = site.info(1).shape[2];
  // There may be a first column for the background.
  if (num_classes < 1 || ![0, 1].includes(columns - num_classes))
    throw invalidArgument(`it has ${num_classes} classes, but scores for ${columns}.`);
  const boxes = decodeBoxes(site.real(0), site.real(2), options);
  const allScores = reshape(Slice({ input: site.real(1), begin: [0, 0, columns - num_classes], size: [-1, -1, -1] }), [
    -1,
    num_classes,
  ]);
  const { anchors, classes, scores, count } = (options.use_regular_nms ? withinClasses : acrossClasses)(
    boxes,
    allScores,
    options,
  );
  const condition = reshape(Less({ x: upTo(max_detections), y: count }), [-1, 1, 1]);
  const laidOut = (values: Tensor, each: number[]): Tensor => {
    const valid = SelectV2({
      condition,
      t: reshape(cast(values, "float32"), [max_detections, -1, ...(each.length ? each : [1])]),
      e: 0,
    });
    const rows = reshape(valid, [1, -1, ...each]);
    const missing = options.use_regular_nms
      ? max_classes_per_detection - 1
      : Math.max(0, max_classes_per_detection - num_classes);
    return Pad({ input: rows, paddings: [[0, 0], [0, max_detections * missing], ...each.map(() => [0, 0])] });
  };
  return [
    laidOut(rowsOf(boxes, anchors), [4]),
    laidOut(classes, []),
    laidOut(scores, []),
    reshape(cast(count, "float32"), [1]),
  ];
}
