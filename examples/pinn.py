"""A physics-informed network: python examples/pinn.py

It solves Poisson's equation on the unit square from the equation alone, with no data. The network
is written for one point. `hessian` gives its Laplacian there, `vmap` does that for many points at
once, and `backward` differentiates the whole by the weights. The plot needs matplotlib.
"""

import argparse
import importlib.util
import math
import sys
from collections.abc import Sequence

import plait
from plait import Tensor, nn

BAR_WIDTH = 30
GRID_SIDE = 101


def exact(point: Tensor) -> Tensor:
    """The answer. Training sees only its Laplacian."""
    x, y = point
    return plait.sin(math.pi * x) * plait.sin(2 * math.pi * y)


def source(point: Tensor) -> Tensor:
    return -5 * math.pi**2 * exact(point)


class Solution(nn.Module):
    def __init__(self, width: int = 32) -> None:
        self.layers = nn.Sequential(
            nn.Linear(2, width),
            plait.tanh,
            nn.Linear(width, width),
            plait.tanh,
            nn.Linear(width, 1),
        )

    def forward(self, point: Tensor) -> Tensor:
        """Zero on the boundary, whatever the weights are."""
        bump = plait.prod(4 * point * (1 - point))
        value: Tensor = bump * self.layers(4 * point - 2)[0]
        return value

    def residual(self, point: Tensor) -> Tensor:
        return plait.trace(plait.hessian(self)(point)) - source(point)


def show_progress(done: int, steps: int, loss: float) -> None:
    bar = "#" * (BAR_WIDTH * done // steps)
    end = "\n" if done == steps else ""
    print(f"\r[{bar:{BAR_WIDTH}}] {done}/{steps}  loss {loss:9.2e}", end=end, file=sys.stderr)


def train(model: Solution, steps: int, points: int) -> list[float]:
    optimizer = nn.Adam(model.parameters(), lr=0.02)
    losses = []
    for step in range(steps):
        optimizer.lr = 0.01 * (1 + math.cos(math.pi * step / steps))
        loss = plait.mean(plait.vmap(model.residual)(plait.random.random((points, 2))) ** 2)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if (step + 1) % 20 == 0 or step + 1 == steps:
            show_progress(step + 1, steps, losses[-1])
    return losses


def plot(path: str, found: Tensor, error: Tensor, losses: list[float]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 3.5), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    for axes, title, field in [(left, "solution", found), (middle, "error", error)]:
        image = axes.imshow(field.to_numpy(), origin="lower", extent=(0, 1, 0, 1), cmap="RdBu_r")
        figure.colorbar(image)
        axes.set(title=title, xlabel="x", ylabel="y")
    right.semilogy(losses)
    right.set(title="mean squared residual", xlabel="step")
    figure.savefig(path)


def main(arguments: Sequence[str] | None = None) -> float:
    """Gives the largest error."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--points", type=int, default=256, help="drawn afresh for each step")
    parser.add_argument("--device", default=plait.default_device())
    parser.add_argument("--plot", default="pinn.png", help="the file to write")
    options = parser.parse_args(arguments)

    with plait.DeviceScope(options.device):
        plait.random.seed(0)
        model = Solution()
        losses = train(model, options.steps, options.points)
        side = plait.linspace(0, 1, GRID_SIDE)
        grid = plait.stack(plait.meshgrid(side, side), axis=-1)
        with plait.no_grad():
            found, known = (plait.vmap(plait.vmap(f))(grid) for f in (model, exact))

    largest: float = abs(found - known).max().item()
    print(f"largest error: {largest:.1e}")
    if importlib.util.find_spec("matplotlib") is None:
        print("install matplotlib for a plot")
    else:
        plot(options.plot, found, found - known, losses)
        print(f"wrote {options.plot}")
    return largest


if __name__ == "__main__":
    main()
