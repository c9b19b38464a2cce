// The parts of TFLite's schema that are read. A table lists its fields in the order of their slots.

import {
  bool,
  bytes,
  enumeration,
  float32,
  int8,
  int32,
  int64,
  table,
  text,
  uint8,
  uint16,
  union,
  unread,
  vector,
  withDefault,
} from "./fields.ts";

/** The builtin operators, in the order of their codes. */
export const BUILTIN_OPERATORS: readonly string[] = `
  ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
  FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION
  LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH
  CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER
  BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
  BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM
  ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE
  TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK
  LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD
  RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N
  GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE
  NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL
  PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE
  HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE
  ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU
  DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2
  UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE
  STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE
  STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE
  STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM
  STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT STABLEHLO_SELECT
  STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT STABLEHLO_DYNAMIC_SLICE
  STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW
  STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR
  REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE
`
  .trim()
  .split(/\s+/);

const ints = vector(int32);
const longs = vector(int64);

const tensorType = enumeration("the tensor type", [
  "float32",
  "float16",
  "int32",
  "uint8",
  "int64",
  "string",
  "bool",
  "int16",
  "complex64",
  "int8",
  "float64",
  "complex128",
  "uint64",
  "resource",
  "variant",
  "uint32",
  "uint16",
  "int4",
  "bfloat16",
]);

/** The members of the union that holds a sparse tensor's segments and indices, by their codes. */
export const SPARSE_INDEX_VECTORS = new Map(
  [int32, uint16, uint8].map((entry, i) => [i + 1, table({ values: vector(entry) })]),
);

export const BlockwiseQuantization = table({ scales: int32, zeroPoints: int32, blockSize: int32 });

export const Tensor = table({
  shape: ints,
  type: tensorType,
  buffer: int32,
  name: text,
  quantization: table({
    min: unread,
    max: unread,
    scale: vector(float32),
    zeroPoint: longs,
    detailsType: enumeration("the kind of quantization", ["affine", "custom", "blockwise"]),
    details: union,
    quantizedDimension: int32,
  }),
  isVariable: bool,
  sparsity: table({
    traversalOrder: ints,
    blockMap: ints,
    dimensions: vector(
      table({
        isSparse: bool,
        denseSize: int32,
        segmentsType: uint8,
        segments: union,
        indicesType: uint8,
        indices: union,
      }),
    ),
  }),
  shapeSignature: ints,
});

export const Operator = table({
  opcodeIndex: int32,
  inputs: ints,
  outputs: ints,
  optionsType: uint8,
  options: union,
  customOptions: bytes,
  customOptionsFormat: unread,
  mutatingVariableInputs: unread,
  intermediates: ints,
  largeCustomOptionsOffset: int64,
  largeCustomOptionsSize: int64,
  options2Type: uint8,
  options2: union,
});

const tensorMaps = vector(table({ name: text, tensorIndex: int32 }));

export const Model = table({
  version: int32,
  operatorCodes: vector(table({ deprecatedBuiltinCode: int8, customCode: text, version: unread, builtinCode: int32 })),
  subgraphs: vector(
    table({ tensors: vector(Tensor), inputs: ints, outputs: ints, operators: vector(Operator), name: text }),
  ),
  description: unread,
  buffers: vector(table({ data: bytes, offset: int64, size: int64 })),
  metadataBuffer: unread,
  metadata: unread,
  signatureDefs: vector(
    table({ inputs: tensorMaps, outputs: tensorMaps, key: text, tag: unread, subgraphIndex: int32 }),
  ),
});

const padding = enumeration("the padding", ["SAME", "VALID"]);
const activation = enumeration("the fused activation", ["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"]);
const dilation = withDefault(int32, 1);
const window = { padding, strideW: int32, strideH: int32 };
const lstm = { activation, cellClip: float32, projectionClip: float32 };
const windows = { windowAxes: longs, collapsedAxes: longs, indexedAxes: longs, indexVectorAxis: int64 };
const asymmetricInputs = bool;

export type FusedActivation = typeof activation.absent;

/** The schema has two unions of options. Codes of the second are counted from here. */
export const SECOND_UNION = 256;

/**
 * Each table of options, with its code in the union. Fields that are attributes of a TensorFlow op have the attribute's
 * spelling, so that they can be passed on.
 */
export const OPTIONS = {
  Conv2D: [1, table({ ...window, activation, dilationW: dilation, dilationH: dilation })],
  DepthwiseConv2D: [
    2,
    table({ ...window, depthMultiplier: unread, activation, dilationW: dilation, dilationH: dilation }),
  ],
  Pool2D: [5, table({ ...window, filterW: int32, filterH: int32, activation })],
  SVDF: [6, table({ rank: int32, activation, asymmetricInputs })],
  RNN: [7, table({ activation, asymmetricInputs })],
  FullyConnected: [8, table({ activation, isShuffled: bool, keepNumDims: bool, asymmetricInputs })],
  Softmax: [9, table({ beta: float32 })],
  Concatenation: [10, table({ axis: int32, activation })],
  Add: [11, table({ activation })],
  L2Norm: [12, table({ activation })],
  LocalResponseNormalization: [13, table({ depth_radius: int32, bias: float32, alpha: float32, beta: float32 })],
  LSTM: [14, table({ ...lstm, isBasic: bool, asymmetricInputs })],
  ResizeBilinear: [15, table({ newHeight: unread, newWidth: unread, align_corners: bool, half_pixel_centers: bool })],
  Reshape: [17, table({ newShape: ints })],
  SpaceToDepth: [19, table({ block_size: int32 })],
  EmbeddingLookupSparse: [20, table({ combiner: enumeration("the combiner", ["SUM", "MEAN", "SQRTN"]) })],
  Mul: [21, table({ activation })],
  Gather: [23, table({ axis: int32, batch_dims: int32 })],
  Reducer: [27, table({ keep_dims: bool })],
  Sub: [28, table({ activation })],
  Div: [29, table({ activation })],
  Squeeze: [30, table({ squeeze_dims: ints })],
  SequenceRNN: [31, table({ timeMajor: bool, activation, asymmetricInputs })],
  StridedSlice: [
    32,
    table({
      begin_mask: int32,
      end_mask: int32,
      ellipsis_mask: int32,
      new_axis_mask: int32,
      shrink_axis_mask: int32,
      offset: bool,
    }),
  ],
  TransposeConv: [49, table({ ...window, activation })],
  FakeQuant: [58, table({ min: float32, max: float32, num_bits: int32, narrow_range: bool })],
  Pack: [59, table({ valuesCount: unread, axis: int32 })],
  OneHot: [61, table({ axis: int32 })],
  Unpack: [64, table({ num: unread, axis: int32 })],
  BidirectionalSequenceLSTM: [
    69,
    table({ ...lstm, mergeOutputs: bool, timeMajor: withDefault(bool, true), asymmetricInputs }),
  ],
  BidirectionalSequenceRNN: [70, table({ timeMajor: bool, activation, mergeOutputs: bool, asymmetricInputs })],
  UnidirectionalSequenceLSTM: [71, table({ ...lstm, timeMajor: bool, asymmetricInputs, isDiagonal: bool })],
  ResizeNearestNeighbor: [74, table({ align_corners: bool, half_pixel_centers: bool })],
  LeakyRelu: [75, table({ alpha: float32 })],
  MirrorPad: [77, table({ mode: enumeration("the mode", ["REFLECT", "SYMMETRIC"]) })],
  ReverseSequence: [87, table({ seq_dim: int32, batch_dim: int32 })],
  If: [92, table({ thenSubgraph: int32, elseSubgraph: int32 })],
  While: [93, table({ condSubgraph: int32, bodySubgraph: int32 })],
  DepthToSpace: [94, table({ block_size: int32 })],
  BatchMatMul: [101, table({ adj_x: bool, adj_y: bool })],
  Cumsum: [102, table({ exclusive: bool, reverse: bool })],
  CallOnce: [103, table({ subgraph: int32 })],
  Conv3D: [
    106,
    table({
      padding,
      strideD: int32,
      strideW: int32,
      strideH: int32,
      activation,
      dilationD: dilation,
      dilationW: dilation,
      dilationH: dilation,
    }),
  ],
  Hashtable: [107, table({ id: int32, key_dtype: tensorType, value_dtype: tensorType })],
  VarHandle: [111, table({ container: text, shared_name: text })],
  Random: [114, table({ seed: int64, seed2: int64 })],
  Bucketize: [115, table({ boundaries: vector(float32) })],
  Gelu: [116, table({ approximate: bool })],
  StablehloPad: [SECOND_UNION + 10, table({ low: longs, high: longs, interior: longs })],
  StablehloScatter: [SECOND_UNION + 7, table({ isSorted: unread, ...windows, isUnique: unread, subgraph: int32 })],
  StablehloReduceWindow: [
    SECOND_UNION + 13,
    table({ sizes: longs, strides: longs, baseDilations: longs, dilations: longs, padding: longs, subgraph: int32 }),
  ],
  StablehloGather: [SECOND_UNION + 16, table({ ...windows, sliceSizes: longs })],
  StablehloComposite: [SECOND_UNION + 21, table({ name: unread, subgraph: int32 })],
  StablehloCase: [SECOND_UNION + 23, table({ subgraphs: ints })],
} as const;

export type OptionsName = keyof typeof OPTIONS;
export type Options<Name extends OptionsName> = (typeof OPTIONS)[Name][1]["absent"];
