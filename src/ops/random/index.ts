import "./state.ts";
import "./stateful.ts";
import "./stateless.ts";
