"""On a GPU: agreement with the CPU, and steps per second against keras.fit and PyTorch.

Every contender has its data on the GPU already, and none is charged for compiling.
"""

import itertools

import numpy as np
from common import DEMO, keras_network, keras_rate, seconds, standardised, table, tfann_rate

import tfann
from tfann.backend.devices import Device
from tfann.backend.startup import ON_JAX


def agreement() -> None:
    frame, fresh = table(1600), table(400, seed=1)
    adam = {"optimizer": "adam", "every_hidden_floor_num": [64, 64], "dropout": 0.1, "folds": 3}
    for name, settings in (
        ("sgd", DEMO | {"total_step": 2000}),
        ("adam", adam | {"total_step": 200}),
    ):
        gpu, cpu = (tfann.train(frame, device=device, **settings) for device in ("gpu", "cpu"))
        gap = np.abs(cpu.predict(fresh) - gpu.predict(fresh)).max() / frame.y.std()
        print(f"{name}: trained on {gpu.outcome['device']} and CPU, they differ by {gap:.1e} sd")
        assert gap < 1e-3
    outcome = tfann.train(frame, device="gpu").outcome
    print(f"auto on {outcome['device']}: CV RMSE {outcome['cross_validation']['y']['rmse']:.4f}")


def torch_rate(x, y, widths: list[int], batch: int, optimizer: str, steps: int) -> float:
    import torch

    sizes = [x.shape[1], *widths]
    layers = [
        m for pair in itertools.pairwise(sizes) for m in (torch.nn.Linear(*pair), torch.nn.Tanh())
    ]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(widths[-1], 1)).cuda()
    rule = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[optimizer](
        model.parameters(), 1e-3, fused=True
    )
    x, y, order = torch.tensor(x).cuda(), torch.tensor(y).cuda(), torch.randperm(len(x)).cuda()

    def loop() -> None:
        for step in range(steps):
            start = step % (len(x) // batch) * batch
            rows = order[start : start + batch] if batch < len(x) else slice(None)
            rule.zero_grad()
            torch.nn.functional.mse_loss(model(x[rows]), y[rows]).backward()
            rule.step()
        torch.cuda.synchronize()

    return steps / seconds(loop, repeats=2)


def race(name: str, frame, batch: int, steps: int, settings: dict) -> None:
    widths, optimizer = settings["every_hidden_floor_num"], settings.get("optimizer", "sgd")
    ours = tfann_rate(frame, device="gpu", batch_size=batch, total_step=steps, **settings)
    x, y = standardised(frame)
    put = Device(is_gpu=True).put
    batches = [
        (put(x[i : i + batch]), put(y[i : i + batch])) for i in range(0, len(x) - batch + 1, batch)
    ]
    source = (pair for pair in itertools.cycle(batches))
    peers = {"keras.fit": keras_rate(keras_network(x.shape[1], widths), source, 3000, optimizer)}
    try:
        peers["PyTorch"] = torch_rate(x, y, widths, batch, optimizer, 3000)
    except ImportError:
        print("PyTorch is not installed, so it is left out.")
    others = ", ".join(f"{peer} {rate:,.0f}" for peer, rate in peers.items())
    print(
        f"{name}: tfann {ours:,.0f} steps/s, {others}: {ours / max(peers.values()):.1f}x the faster"
    )


if __name__ == "__main__":
    print("backend:", "JAX" if ON_JAX else "TensorFlow")
    agreement()
    race("demo", table(1600), 1600, 50_000, DEMO)
    wide = {"every_hidden_floor_num": [256] * 3, "optimizer": "adam"}
    race("3x256, a million rows, batch 1024", table(1_000_000, 20), 1024, 15_000, wide)
