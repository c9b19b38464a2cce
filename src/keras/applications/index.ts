// `tf.keras.applications`. The architectures load on first use.

import type { PathLike } from "../../io/files.ts";
import type { ActivationLike } from "../activations.ts";
import type { Functional } from "../functional.ts";
import type { KerasTensor } from "../input.ts";

export {
  caffe as vgg16,
  caffe as vgg19,
  caffe as resnet,
  caffe as resnet50,
  standardized as densenet,
  symmetric as resnetV2,
  symmetric as mobilenet,
  symmetric as mobilenetV2,
  symmetric as inceptionV3,
  symmetric as inceptionResnetV2,
  symmetric as xception,
  symmetric as nasnet,
  unchanged as convnext,
  unchanged as efficientnet,
  unchanged as efficientnetV2,
  unchanged as mobilenetV3,
} from "./preprocessing.ts";

export interface ApplicationOptions {
  /** Whether the model ends in its classifier. True by default. */
  readonly includeTop?: boolean;
  /** `"imagenet"` by default, which downloads Keras's file once. Otherwise a path or a URL, or `null` for random weights. */
  readonly weights?: "imagenet" | PathLike | null;
  /** Height, width and channels. Without a top, images may have any size by default, except for NASNet. */
  readonly inputShape?: readonly (number | null)[];
  readonly inputTensor?: KerasTensor;
  /** Without a top, pools the features over the image. */
  readonly pooling?: "avg" | "max" | null;
  /** 1000 by default. */
  readonly classes?: number;
  /** `softmax` by default. `null` gives logits. */
  readonly classifierActivation?: ActivationLike | null;
  readonly name?: string;
  readonly signal?: AbortSignal;
}

export interface PreprocessingApplicationOptions extends ApplicationOptions {
  /** Whether the model scales its input itself. True by default. */
  readonly includePreprocessing?: boolean;
}

export interface MobileNetV2Options extends ApplicationOptions {
  /** The factor of the layers' widths. */
  readonly alpha?: number;
}

export interface MobileNetOptions extends MobileNetV2Options {
  readonly depthMultiplier?: number;
  readonly dropout?: number;
}

export interface MobileNetV3Options extends MobileNetV2Options, PreprocessingApplicationOptions {
  readonly minimalistic?: boolean;
  readonly dropoutRate?: number;
}

const application =
  <Options extends ApplicationOptions = ApplicationOptions>(kind: string) =>
  async (options?: Options): Promise<Functional> =>
    (await import("./build.ts")).buildApplication(kind, options ?? {});

export const VGG16 = application("VGG16");
export const VGG19 = application("VGG19");
export const ResNet50 = application("ResNet50");
export const ResNet101 = application("ResNet101");
export const ResNet152 = application("ResNet152");
export const ResNet50V2 = application("ResNet50V2");
export const ResNet101V2 = application("ResNet101V2");
export const ResNet152V2 = application("ResNet152V2");
export const DenseNet121 = application("DenseNet121");
export const DenseNet169 = application("DenseNet169");
export const DenseNet201 = application("DenseNet201");
export const ConvNeXtTiny = application<PreprocessingApplicationOptions>("ConvNeXtTiny");
export const ConvNeXtSmall = application<PreprocessingApplicationOptions>("ConvNeXtSmall");
export const ConvNeXtBase = application<PreprocessingApplicationOptions>("ConvNeXtBase");
export const ConvNeXtLarge = application<PreprocessingApplicationOptions>("ConvNeXtLarge");
export const ConvNeXtXLarge = application<PreprocessingApplicationOptions>("ConvNeXtXLarge");
export const MobileNet = application<MobileNetOptions>("MobileNet");
export const MobileNetV2 = application<MobileNetV2Options>("MobileNetV2");
export const MobileNetV3Small = application<MobileNetV3Options>("MobileNetV3Small");
export const MobileNetV3Large = application<MobileNetV3Options>("MobileNetV3Large");
export const EfficientNetB0 = application("EfficientNetB0");
export const EfficientNetB1 = application("EfficientNetB1");
export const EfficientNetB2 = application("EfficientNetB2");
export const EfficientNetB3 = application("EfficientNetB3");
export const EfficientNetB4 = application("EfficientNetB4");
export const EfficientNetB5 = application("EfficientNetB5");
export const EfficientNetB6 = application("EfficientNetB6");
export const EfficientNetB7 = application("EfficientNetB7");
export const EfficientNetV2B0 = application<PreprocessingApplicationOptions>("EfficientNetV2B0");
export const EfficientNetV2B1 = application<PreprocessingApplicationOptions>("EfficientNetV2B1");
export const EfficientNetV2B2 = application<PreprocessingApplicationOptions>("EfficientNetV2B2");
export const EfficientNetV2B3 = application<PreprocessingApplicationOptions>("EfficientNetV2B3");
export const EfficientNetV2S = application<PreprocessingApplicationOptions>("EfficientNetV2S");
export const EfficientNetV2M = application<PreprocessingApplicationOptions>("EfficientNetV2M");
export const EfficientNetV2L = application<PreprocessingApplicationOptions>("EfficientNetV2L");
export const InceptionV3 = application("InceptionV3");
export const InceptionResNetV2 = application("InceptionResNetV2");
export const Xception = application("Xception");
export const NASNetMobile = application("NASNetMobile");
export const NASNetLarge = application("NASNetLarge");
