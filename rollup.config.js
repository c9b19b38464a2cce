// Joins the compiled modules, since Node takes most of a second to load hundreds of small ones.
// Rollup keeps the names of classes, from which layers and metrics take theirs.

export default {
  input: { index: ".cache/build/index.js", "cli/main": ".cache/build/cli/main.js" },
  output: {
    dir: "dist",
    chunkFileNames: "[name].js",
    manualChunks: (id) => (id.includes("/build/cli/") ? undefined : "tensorloom"),
    minifyInternalExports: false,
    hoistTransitiveImports: false,
  },
  external: (id, importer) => importer !== undefined && !id.startsWith(".") && !id.startsWith("/"),
  treeshake: false,
  onwarn(warning, warn) {
    // Ops use one another in their gradients.
    if (warning.code !== "CIRCULAR_DEPENDENCY") warn(warning);
  },
};
