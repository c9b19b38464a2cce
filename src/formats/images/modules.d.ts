// Parts of packages that come without types.

declare module "@cwasm/jpeg-turbo/jpeg-turbo.wasm" {
  const bytes: Uint8Array<ArrayBuffer>;
  export default bytes;
}
