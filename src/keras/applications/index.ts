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
  /** Height, width and channels. Without a top, images may have any size by default. */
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
  /** For ConvNeXt, EfficientNetV2 and MobileNetV3: whether the model scales its input itself. True by default. */
  readonly includePreprocessing?: boolean;
  /** For the MobileNets: the factor of their widths. */
  readonly alpha?: number;
  /** For MobileNet. */
  readonly depthMultiplier?: number;
  readonly dropout?: number;
  /** For MobileNetV3. */
  readonly minimalistic?: boolean;
  readonly dropoutRate?: number;
}

const application =
  (kind: string) =>
  async (options: ApplicationOptions = {}): Promise<Functional> =>
    (await import("./build.ts")).buildApplication(kind, options);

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
export const ConvNeXtTiny = application("ConvNeXtTiny");
export const ConvNeXtSmall = application("ConvNeXtSmall");
export const ConvNeXtBase = application("ConvNeXtBase");
export const ConvNeXtLarge = application("ConvNeXtLarge");
export const ConvNeXtXLarge = application("ConvNeXtXLarge");
export const MobileNet = application("MobileNet");
export const MobileNetV2 = application("MobileNetV2");
export const MobileNetV3Small = application("MobileNetV3Small");
export const MobileNetV3Large = application("MobileNetV3Large");
export const EfficientNetB0 = application("EfficientNetB0");
export const EfficientNetB1 = application("EfficientNetB1");
export const EfficientNetB2 = application("EfficientNetB2");
export const EfficientNetB3 = application("EfficientNetB3");
export const EfficientNetB4 = application("EfficientNetB4");
export const EfficientNetB5 = application("EfficientNetB5");
export const EfficientNetB6 = application("EfficientNetB6");
export const EfficientNetB7 = application("EfficientNetB7");
export const EfficientNetV2B0 = application("EfficientNetV2B0");
export const EfficientNetV2B1 = application("EfficientNetV2B1");
export const EfficientNetV2B2 = application("EfficientNetV2B2");
export const EfficientNetV2B3 = application("EfficientNetV2B3");
export const EfficientNetV2S = application("EfficientNetV2S");
export const EfficientNetV2M = application("EfficientNetV2M");
export const EfficientNetV2L = application("EfficientNetV2L");
export const InceptionV3 = application("InceptionV3");
export const InceptionResNetV2 = application("InceptionResNetV2");
export const Xception = application("Xception");
export const NASNetMobile = application("NASNetMobile");
export const NASNetLarge = application("NASNetLarge");
