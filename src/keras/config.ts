// `tf.keras.config`

export { floatx, globalPolicy as dtypePolicy, setFloatx, setGlobalPolicy as setDtypePolicy } from "./dtype-policy.ts";
