import "./fake.ts";
import "./round-trip.ts";
import "./dequantize.ts";
