// `tf.autodiff`.

export { ForwardAccumulator } from "./forward.ts";
export { GradientTape } from "./tape.ts";
