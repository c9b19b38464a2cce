import "./einsum.ts";
import "./factorizations.ts";
import "./solvers.ts";
import "./spectral.ts";
import "./tridiagonal.ts";
import "./banded.ts";
