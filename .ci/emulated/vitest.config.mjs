// For the bundles that ./vitest makes.

const { BUNDLES } = process.env;

export default {
  test: {
    include: [`${BUNDLES}/*.test.js`],
    setupFiles: [`${BUNDLES}/setup.js`],
    // Node loads all but the tests and their setup by itself.
    server: { deps: { external: [/\/build\/\w+\/[\w.-]+-\w{8}\.js$/] } },
    isolate: false,
    maxWorkers: 1,
    testTimeout: 600_000,
  },
};
