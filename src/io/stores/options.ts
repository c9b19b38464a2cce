/** Keys for `s3://`. */
export interface S3Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
  readonly expiration?: Date;
}

/** How to reach `s3://`. The AWS SDK finds what is left out in its usual variables and files. */
export interface S3Options {
  /** The URL of a compatible service. */
  readonly endpoint?: string;
  readonly region?: string;
  /** A function is called again when the keys that it gave expire. */
  readonly credentials?: S3Credentials | (() => Promise<S3Credentials>);
  /** Puts the bucket in the URL's path, not in its host. By default it is true when `endpoint` is given. */
  readonly forcePathStyle?: boolean;
}

/** How to reach `gs://`. By default, Google's client uses the application default credentials. */
export interface GcsOptions {
  /** The URL of an emulator or a private endpoint. */
  readonly endpoint?: string;
  readonly projectId?: string;
  /** A service account's JSON key file. */
  readonly keyFilename?: string;
  /** The contents of such a file. */
  readonly credentials?: { readonly client_email: string; readonly private_key: string };
  /** Sends credentials to `endpoint`, which otherwise gets none. */
  readonly useAuthWithCustomEndpoint?: boolean;
}
