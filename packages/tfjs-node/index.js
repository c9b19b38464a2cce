// A plain object, as the original is. Programs may replace its members.
module.exports = { __esModule: true, ...require("tensorloom/tfjs-node") };
