// Builds an application by its name, and gives it its weights.

import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { checkChoice } from "../builtin/checks.ts";
import { Functional } from "../functional.ts";
import { Input } from "../input.ts";
import { withoutInitializers } from "../layers/base-layer.ts";
import { GlobalAveragePooling2D, GlobalMaxPooling2D } from "../layers/global-pooling.ts";
import { lookUp } from "../names.ts";
import { inceptionResNetV2, inceptionV3, nasNet, xception } from "./branching.ts";
import { convNeXt, denseNet, resNet, vgg } from "./classic.ts";
import { fetchPublished } from "./download.node.ts";

import { efficientNet, efficientNetV2, mobileNet, mobileNetV2, mobileNetV3, V3_LARGE, V3_SMALL } from "./mobile.ts";
import { type AnyOptions, type ApplicationDefinition, type ApplicationSettings, chain, classifier } from "./parts.ts";
import { publishedWeights } from "./published.ts";

const ARCHITECTURES = {
  VGG16: vgg("vgg16", [2, 2, 3, 3, 3]),
  VGG19: vgg("vgg19", [2, 2, 4, 4, 4]),
  ResNet50: resNet("resnet50", [3, 4, 6, 3]),
  ResNet101: resNet("resnet101", [3, 4, 23, 3]),
  ResNet152: resNet("resnet152", [3, 8, 36, 3]),
  ResNet50V2: resNet("resnet50v2", [3, 4, 6, 3]),
  ResNet101V2: resNet("resnet101v2", [3, 4, 23, 3]),
  ResNet152V2: resNet("resnet152v2", [3, 8, 36, 3]),
  DenseNet121: denseNet("densenet121", [6, 12, 24, 16]),
  DenseNet169: denseNet("densenet169", [6, 12, 32, 32]),
  DenseNet201: denseNet("densenet201", [6, 12, 48, 32]),
  ConvNeXtTiny: convNeXt("convnext_tiny", 9, 96),
  ConvNeXtSmall: convNeXt("convnext_small", 27, 96),
  ConvNeXtBase: convNeXt("convnext_base", 27, 128),
  ConvNeXtLarge: convNeXt("convnext_large", 27, 192),
  ConvNeXtXLarge: convNeXt("convnext_xlarge", 27, 256),
  MobileNet: mobileNet,
  MobileNetV2: mobileNetV2,
  MobileNetV3Small: mobileNetV3("MobileNetV3Small", V3_SMALL, 1024),
  MobileNetV3Large: mobileNetV3("MobileNetV3Large", V3_LARGE, 1280),
  EfficientNetB0: efficientNet("efficientnetb0", 1, 1, 224, 0.2),
  EfficientNetB1: efficientNet("efficientnetb1", 1, 1.1, 240, 0.2),
  EfficientNetB2: efficientNet("efficientnetb2", 1.1, 1.2, 260, 0.3),
  EfficientNetB3: efficientNet("efficientnetb3", 1.2, 1.4, 300, 0.3),
  EfficientNetB4: efficientNet("efficientnetb4", 1.4, 1.8, 380, 0.4),
  EfficientNetB5: efficientNet("efficientnetb5", 1.6, 2.2, 456, 0.4),
  EfficientNetB6: efficientNet("efficientnetb6", 1.8, 2.6, 528, 0.5),
  EfficientNetB7: efficientNet("efficientnetb7", 2, 3.1, 600, 0.5),
  EfficientNetV2B0: efficientNetV2("efficientnetv2-b0", 1, 1, 224),
  EfficientNetV2B1: efficientNetV2("efficientnetv2-b1", 1, 1.1, 240),
  EfficientNetV2B2: efficientNetV2("efficientnetv2-b2", 1.1, 1.2, 260),
  EfficientNetV2B3: efficientNetV2("efficientnetv2-b3", 1.2, 1.4, 300),
  EfficientNetV2S: efficientNetV2("efficientnetv2-s", 1, 1, 384, [24, 48, 64, 128, 160, 256], [2, 4, 4, 6, 9, 15]),
  EfficientNetV2M: efficientNetV2(
    "efficientnetv2-m",
    1,
    1,
    480,
    [24, 48, 80, 160, 176, 304, 512],
    [3, 5, 5, 7, 14, 18, 5],
  ),
  EfficientNetV2L: efficientNetV2(
    "efficientnetv2-l",
    1,
    1,
    480,
    [32, 64, 96, 192, 224, 384, 640],
    [4, 7, 7, 10, 19, 25, 7],
  ),
  InceptionV3: inceptionV3,
  InceptionResNetV2: inceptionResNetV2,
  Xception: xception,
  NASNetMobile: nasNet("nasnet_mobile", 224, 44, 4, 32, false),
  NASNetLarge: nasNet("nasnet_large", 331, 168, 6, 96, true),
};

const COMMON_OPTIONS = [
  "includeTop",
  "weights",
  "inputShape",
  "inputTensor",
  "pooling",
  "classes",
  "classifierActivation",
  "name",
  "signal",
];

/** The model with its initial weights. `isPretrained` says that ImageNet's will replace them. */
export function assemble(kind: string, options: AnyOptions, isPretrained: boolean): Functional {
  const architecture: ApplicationDefinition = lookUp(ARCHITECTURES, kind, "application");
  checkOptions(kind, options, [...COMMON_OPTIONS, ...(architecture.options ?? [])]);
  const {
    includeTop = true,
    pooling = null,
    classes = 1000,
    inputShape,
    inputTensor,
    dropout,
    dropoutRate = dropout,
  } = options;
  const {
    name = architecture.name,
    classifierActivation = "softmax",
    includePreprocessing = true,
    alpha = 1,
    depthMultiplier = 1,
    minimalistic = false,
  } = options;
  const settings: ApplicationSettings = {
    name,
    classes,
    classifierActivation,
    isPretrained,
    includeTop,
    includePreprocessing,
    alpha,
    depthMultiplier,
    minimalistic,
    dropoutRate,
  };
  checkChoice(pooling, `${kind}: pooling`, [null, "avg", "max"]);
  if (isPretrained && includeTop && classes !== 1000)
    throw invalidArgument(`${kind}: ImageNet has 1000 classes. Set includeTop to false, and add a top of your own.`);
  const size = (includeTop && !kind.startsWith("MobileNetV3")) || kind.startsWith("NASNet") ? architecture.size : null;
  const input = inputTensor ?? Input(inputShape ?? [size, size, 3]);
  const features = architecture.features(input, settings);
  const pool =
    pooling === "max" && !includeTop
      ? new GlobalMaxPooling2D({ name: "max_pool" })
      : new GlobalAveragePooling2D({ name: "avg_pool" });
  const outputs = includeTop
    ? (architecture.top?.(features, settings) ?? chain(features, pool, classifier(settings)))
    : chain(features, pooling !== null && pool, architecture.ending?.() ?? false);
  return new Functional({ inputs: input, outputs, name });
}

export async function buildApplication(kind: string, options: AnyOptions): Promise<Functional> {
  const { weights = "imagenet", signal } = options;
  if (weights === null) return assemble(kind, options, false);
  const model = withoutInitializers(() => assemble(kind, options, weights === "imagenet"));
  const path =
    weights === "imagenet"
      ? await fetchPublished(publishedWeights(kind, options, model.input.staticShape), signal)
      : weights;
  await model.loadWeights(path, { signal });
  return model;
}
