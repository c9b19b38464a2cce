// Parts of packages that come without types.

declare module "jpeg-js/lib/encoder.js" {
  export { encode as default } from "jpeg-js";
}

declare module "@cwasm/jpeg-turbo/jpeg-turbo.wasm" {
  const bytes: Uint8Array<ArrayBuffer>;
  export default bytes;
}
