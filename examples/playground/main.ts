import * as tf from "tensorloom";
import { buildModel } from "../mnist/model.ts";
import { byId } from "./dom.ts";
import { setUpEngine } from "./engine.ts";
import { setUpInspector } from "./inspector.ts";
import { setUpTraining } from "./training.ts";
import { digitReaderOf, setUpTrial } from "./trial.ts";

if (await setUpEngine()) {
  tf.random.setSeed(1);
  const model = buildModel();
  const read = (image: tf.Tensor) => model.predict(image);
  const useReader = setUpTrial(read);
  setUpTraining(model, () => useReader(read, "the model that you trained"));
  setUpInspector((opened, name) => {
    const reader = digitReaderOf(opened);
    if (reader) useReader(reader, name);
  });
  byId("cards").inert = false;
}
