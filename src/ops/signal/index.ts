import "./audio.ts";
import "./fft.ts";
