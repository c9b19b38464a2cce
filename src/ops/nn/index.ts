import "./activations.ts";
import "./average-pooling.ts";
import "./bias.ts";
import "./convolution.ts";
import "./max-pooling.ts";
import "./softmax.ts";
