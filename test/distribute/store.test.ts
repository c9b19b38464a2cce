import * as tf from "tensorloom";
import { testStore } from "./store-contract.ts";

testStore((prefix) => tf.distribute.configStore({ prefix }));
