"""The Array API standard's way to ask what a library has."""

from . import _core
from ._core import Device, dtype

_BEYOND_THE_STANDARD = (_core.float16, _core.bfloat16)


class __array_namespace_info__:
    """What plait can do, and its devices and dtypes."""

    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> Device:
        return _core.default_device()

    def devices(self) -> tuple[Device, ...]:
        return tuple(_core.devices())

    def default_dtypes(self, *, device: Device | str | None = None) -> dict[str, dtype]:
        """Integers have 32 bits on a device that lacks int64."""
        offered = _core.device_info(device or _core.default_device()).dtypes
        integer = _core.int64 if _core.int64 in offered else _core.int32
        return {
            "real floating": _core.default_float(),
            "complex floating": _core.result_type(_core.default_float(), 1j),
            "integral": integer,
            "indexing": integer,
        }

    def dtypes(
        self, *, device: Device | str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, dtype]:
        """Those of the standard that the device has. The standard leaves out 16-bit floats."""
        return {
            each.name: each
            for each in _core.device_info(device or _core.default_device()).dtypes
            if each not in _BEYOND_THE_STANDARD and (kind is None or _core.isdtype(each, kind))
        }
