import "./access.ts";
import "./creation.ts";
