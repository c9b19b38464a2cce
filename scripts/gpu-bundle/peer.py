"""Times one set of work.json in eager PyTorch or compiled JAX, as timings.ts does: peer.py torch|jax SET"""

import json
import sys
import time

import numpy as np

ROUNDS, CLASSES, HEAD_WIDTH, LEARNING_RATE = 5, 1000, 64, 1e-4
random = np.random.default_rng(0)


class Torch:
    def __init__(self):
        import torch

        self.torch, self.device = torch, "cuda" if torch.cuda.is_available() else "cpu"
        torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
        F = self.F = torch.nn.functional
        self.relu = F.relu
        self.dense = F.linear
        self.conv = lambda x, kernel, bias, stride: F.conv2d(x, kernel, bias, stride, kernel.shape[-1] // 2)
        self.batch_norm = lambda x, scale, shift: F.batch_norm(x, None, None, scale, shift, training=True)
        self.layer_norm = lambda x, scale, shift: F.layer_norm(x, x.shape[-1:], scale, shift)
        self.pool = lambda x: F.max_pool2d(x, 3, 2, 1)
        self.attend = lambda *qkv: F.scaled_dot_product_attention(*(x.transpose(1, 2) for x in qkv)).transpose(1, 2)

    def tensor(self, values, dtype="float32"):
        return self.torch.tensor(values, device=self.device).to(getattr(self.torch, dtype))

    def trainer(self, model, weights, x):
        optimizer = self.torch.optim.SGD([weight.requires_grad_() for weight in weights], LEARNING_RATE)
        labels = self.torch.arange(len(x), device=self.device)

        def step():
            optimizer.zero_grad()
            loss = self.F.cross_entropy(model(weights, x), labels)
            loss.backward()
            optimizer.step()
            return loss.item()

        return step


class Jax:
    def __init__(self):
        import jax

        self.jax, self.device = jax, jax.default_backend()
        jax.config.update("jax_default_matmul_precision", "float32")
        lax, standardize = jax.lax, jax.nn.standardize
        self.relu, self.attend = jax.nn.relu, jax.nn.dot_product_attention
        self.dense = lambda x, kernel, bias: x @ kernel.T + bias
        self.conv = lambda x, kernel, bias, stride: lax.conv(x, kernel, (stride, stride), "SAME") + bias[:, None, None]
        self.batch_norm = lambda x, scale, shift: standardize(x, (0, 2, 3)) * scale[:, None, None] + shift[:, None, None]
        self.layer_norm = lambda x, scale, shift: standardize(x) * scale + shift
        self.pool = lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), "SAME")

    def tensor(self, values, dtype="float32"):
        return self.jax.numpy.asarray(values, dtype)

    def trainer(self, model, weights, x):
        def loss_of(weights, x):
            return -self.jax.nn.log_softmax(model(weights, x)).diagonal().mean()

        @self.jax.jit
        def update(weights, x):
            loss, gradients = self.jax.value_and_grad(loss_of)(weights, x)
            return loss, [weight - LEARNING_RATE * gradient for weight, gradient in zip(weights, gradients)]

        def step():
            loss, weights[:] = update(weights, x)
            return float(loss)

        return step


peer = {"torch": Torch, "jax": Jax}[sys.argv[1]]()


def resnet(work, take, x):
    def unit(x, filters, size, stride=1):
        x = peer.conv(x, take(filters, x.shape[1], size, size), take(filters), stride)
        return peer.batch_norm(x, take(filters), take(filters))

    x = peer.pool(peer.relu(unit(x, 64, 7, 2)))
    for filters, blocks, first_stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for block in range(blocks):
            stride = 1 if block else first_stride
            inner = peer.relu(unit(peer.relu(unit(x, filters, 1, stride)), filters, 3))
            x = peer.relu(unit(inner, 4 * filters, 1) + (x if block else unit(x, 4 * filters, 1, stride)))
    return peer.dense(x.mean((2, 3)), take(CLASSES, 2048), take(CLASSES))


def transformer(work, take, x):
    width = work["width"]
    dense = lambda x, units: peer.dense(x, take(units, x.shape[-1]), take(units))
    for _ in range(work["depth"]):
        heads = [dense(x, width).reshape(*x.shape[:2], -1, HEAD_WIDTH) for _ in range(3)]
        x = peer.layer_norm(x + dense(peer.attend(*heads).reshape(x.shape), width), take(width), take(width))
        x = peer.layer_norm(x + dense(peer.relu(dense(x, 4 * width)), width), take(width), take(width))
    return dense(x.mean(1), CLASSES)


def training(work, network, shape):
    """A network asks for its weights in order. Its first run makes them."""
    x, weights = peer.tensor(random.normal(size=shape)), []

    def make(*shape):
        weights.append(peer.tensor(random.normal(size=shape) / np.prod(shape[1:]) ** 0.5))
        return weights[-1]

    def model(weights, x):
        rest = iter(weights)
        return network(work, lambda *shape: next(rest), x)

    network(work, make, x)
    step = peer.trainer(model, weights, x)
    return lambda: [step() for _ in range(work["repeats"])][-1]


def on_matrices(work, compute):
    a, b = (peer.tensor(random.uniform(size=(work["size"], work["size"])), work["dtype"]) for _ in range(2))

    def run():
        for _ in range(work["repeats"]):
            result = compute(a, b)
        return float(result[-1, -1])

    return run


KINDS = {
    "product": lambda work: on_matrices(work, lambda a, b: a @ b),
    "add": lambda work: on_matrices(work, lambda a, b: a + b),
    "transformer": lambda work: training(work, transformer, (work["batch"], work["size"], work["width"])),
    "resnet": lambda work: training(work, resnet, (work["batch"], 3, work["size"], work["size"])),
}

print(f"{sys.argv[1]} runs on {peer.device}", flush=True)
with open("work.json") as file:
    rows = json.load(file)[sys.argv[2]]
for label, work in rows.items():
    run, milliseconds = KINDS[work["kind"]](work), []
    for _ in range(2 + ROUNDS):
        start = time.perf_counter()
        assert np.isfinite(run()), label
        milliseconds.append(1000 * (time.perf_counter() - start) / work["repeats"])
    print(json.dumps({"label": label, "milliseconds": milliseconds[2:]}), flush=True)
