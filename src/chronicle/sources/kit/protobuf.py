"""Protobuf decoding without a schema.

The wire format doesn't say whether bytes are text or a nested message, so callers ask for the paths that they know.
"""

_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_MAX_VARINT_BYTES = 10


class Fields:
    """One message. The path `19, 2` means field 2 inside field 19. A missing field reads as empty, as in protobuf."""

    def __init__(self, data: object) -> None:
        self._values: dict[int, list[int | bytes]] = {}
        self.damaged = False  # If so, the fields before the damage are still available.
        try:
            self._decode(data if isinstance(data, bytes) else b"")
        except (IndexError, ValueError):
            self.damaged = True

    def __contains__(self, field: int) -> bool:
        return field in self._values

    def chunks(self, *path: int) -> list[bytes]:
        return [value for value in self._values_at(path) if isinstance(value, bytes)]

    def messages(self, *path: int) -> list["Fields"]:
        return [Fields(chunk) for chunk in self.chunks(*path)]

    def texts(self, *path: int) -> list[str]:
        return [chunk.decode(errors="replace") for chunk in self.chunks(*path)]

    def text(self, *path: int) -> str:
        return next(iter(self.texts(*path)), "")

    def number(self, *path: int) -> int | None:
        return next((value for value in self._values_at(path) if isinstance(value, int)), None)

    def _values_at(self, path: tuple[int, ...]) -> list[int | bytes]:
        if len(path) == 1:
            return self._values.get(path[0], [])
        return [value for inner in self.messages(path[0]) for value in inner._values_at(path[1:])]

    def _decode(self, data: bytes) -> None:
        position = 0
        while position < len(data):
            key, position = _read_varint(data, position)
            field, wire_type = key >> 3, key & 7
            value: int | bytes
            if wire_type == _VARINT:
                value, position = _read_varint(data, position)
            elif wire_type == _BYTES:
                length, start = _read_varint(data, position)
                position = start + length
                value = data[start:position]
            elif wire_type in _FIXED_SIZES:
                start, position = position, position + _FIXED_SIZES[wire_type]
                value = int.from_bytes(data[start:position], "little")
            else:
                raise ValueError("unknown wire type")
            if not field or position > len(data):
                raise ValueError("invalid or truncated field")
            self._values.setdefault(field, []).append(value)


def _read_varint(data: bytes, position: int) -> tuple[int, int]:
    """Return the value at this position, and the position after it."""
    value = 0
    for count in range(_MAX_VARINT_BYTES):
        byte = data[position + count]
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise ValueError("varint is too long")
