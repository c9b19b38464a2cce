import "./fake.ts";
import "./round-trip.ts";
import "./dequantize.ts";
import "./arithmetic.ts";
import "./quantize.ts";
