import "./color.ts";
import "./crop.ts";
import "./detection.ts";
import "./projective.ts";
import "./resize.ts";
import "./resized-convolution.ts";
import "./boxes.ts";
import "./distorted-crops.ts";
