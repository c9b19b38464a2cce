// Sets jasmine's globals, which the specs use as they load.
require("jasmine-core").boot(require("jasmine-core"));
