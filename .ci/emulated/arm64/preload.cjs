// Preloaded, this makes a Node start its child processes under QEMU. Vitest can then run natively, and its tests on Arm.
process.execPath = require("node:path").join(__dirname, "node");
