// The package declares types only for its main module, whose functions this one shares.
declare module "crc-32/crc32c.js" {
  import * as crc from "crc-32";
  export default crc;
}
