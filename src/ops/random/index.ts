import "./stateful.ts";
import "./stateless.ts";
