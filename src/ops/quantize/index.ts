import "./fake.ts";
import "./round-trip.ts";
