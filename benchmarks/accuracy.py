"""Finds the largest error of each float32 maths function, in units in the last place.

The answers are the same device's in float64, which the tests hold to the C library's long doubles.
"""

import argparse
from collections.abc import Iterator

import plait
from plait import Tensor

UNARY = (
    "sqrt rsqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan"
    " sinh cosh tanh asinh acosh atanh erf"
)
BINARY = "divide pow atan2 hypot"
LEAST_NORMAL = 2.0**-126


def binades(step: int, subnormals: bool) -> Iterator[Tensor]:
    """Every `step`th finite float32, some of one exponent at a time, and of both signs."""
    for exponent in range(-127 if subnormals else -126, 128):
        fractions = plait.arange(exponent % step, 2**23, step, dtype="float64") * 2.0**-23
        sizes = fractions * LEAST_NORMAL if exponent == -127 else (1 + fractions) * 2.0**exponent
        yield plait.concat([sizes, -sizes]).astype("float32")


def largest_error(name: str, arguments: list[Tensor], subnormals: bool) -> Tensor:
    function = getattr(plait, name)
    found = function(*arguments).astype("float64")
    exact = function(*[x.astype("float64") for x in arguments])
    # Rump's way to the power of two at or below a number.
    scaled = plait.clip(abs(exact), LEAST_NORMAL, 2.0**127) * (2.0**52 + 1)
    unit = (scaled - scaled * (1 - 2.0**-53)) * 2.0**-23
    # Past the largest number, infinity stands for 2^128.
    gap = abs(plait.clip(found, -(2.0**128), 2.0**128) - plait.clip(exact, -(2.0**128), 2.0**128))
    error = plait.where(plait.isnan(found) != plait.isnan(exact), plait.inf, gap / unit)
    is_excused = plait.isnan(error) | ((abs(exact) < LEAST_NORMAL) & (not subnormals))
    return plait.where(is_excused, 0, error).max()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+")
    parser.add_argument("--step", type=int, default=1, help="1 tries all 2^32 arguments")
    parser.add_argument("--only", nargs="+", default=f"{UNARY} {BINARY}".split())
    options = parser.parse_args()
    columns = []
    for device in options.devices:
        subnormals = plait.Device(device) not in ("vulkan", "webgpu")
        worst = dict.fromkeys(options.only, 0.0)
        with plait.DeviceScope(device):
            random = plait.random.default_rng(0)
            for x in binades(options.step, subnormals):
                # A second argument is drawn: of either sign, and from 2^-8 to 2^8 in size.
                y = plait.exp(random.uniform(-5.5, 5.5, x.shape)) * random.uniform(-1, 1, x.shape)
                plait.eval(x, y)
                for name in worst:
                    arguments = [x, y] if name in BINARY.split() else [x]
                    error = float(largest_error(name, arguments, subnormals))
                    worst[name] = max(worst[name], error)
        columns.append(worst)
    print(f"{'':8}" + "".join(f"{device:>8}" for device in options.devices))
    for name in options.only:
        print(f"{name:8}" + "".join(f"{worst[name]:8.2f}" for worst in columns))
    if any(error > 4 for worst in columns for error in worst.values()):
        raise SystemExit("an error is past the promised 4 units")


if __name__ == "__main__":
    main()
