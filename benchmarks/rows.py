"""The tables and rows that every workload is made of, and their bytes in a CDC record.

A row is a tuple of ints, None and text, as a database prints the values. Its values follow from
one number, and hardly repeat, so that a cache of decoded values gains no more than in real use.
"""

import struct
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from hashlib import blake2b, md5

# Informix's spelling, and the targets'.
_KEYS = {"id": ("integer", "integer"), "parent_id": ("integer", "integer")}
_DETAILS = {
    "quantity": ("smallint", "smallint"),
    "amount": ("decimal(12,2)", "decimal(12,2)"),
    "price": ("decimal(10,4)", "decimal(10,4)"),
    "status": ("char(8)", "varchar(8)"),
    "due": ("date", "date"),
    "changed": ("datetime year to second", "{datetime}"),
    "reference": ("varchar(30,0)", "varchar(30)"),
    "note": ("varchar(80,0)", "varchar(80)"),
}
_STATUSES = ("new", "open", "packed", "shipped", "invoiced")
_NOTES = ("Leave at reception", "Customer's own carrier", "Fragile: keep upright and dry", "Repeat")
_AWKWARD = ("\n", '"', "\\", "\t")
_DATES = [(date(2020, 1, 1) + timedelta(days)).isoformat() for days in range(2500)]
_DAY_NUMBERS = {text: (date.fromisoformat(text) - date(1899, 12, 31)).days for text in _DATES}
_DAY_NUMBERS[None] = -(2**31)
_BASE_100 = bytes((10 * (byte >> 4) + (byte & 15)) for byte in range(256))
_FIXED = struct.Struct(">h7s6s8si8s")
_TWO_KEYS = struct.Struct(">ii")


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    parent: "Table | None" = None
    width: int = 10
    has_key: bool = True

    @cached_property
    def columns(self):
        """The two keys, then the details as often as the width asks."""
        details = [
            (f"{name}_{group}" if group else name, types)
            for group in range(self.groups)
            for name, types in _DETAILS.items()
        ]
        return _KEYS | dict(details)

    @cached_property
    def groups(self):
        return (self.width - len(_KEYS)) // len(_DETAILS)

    def create_source(self):
        return self._create(types[0] for types in self.columns.values())

    def create_target(self, datetime):
        return self._create(types[1].format(datetime=datetime) for types in self.columns.values())

    def row(self, key, parent_key, number):
        row = (key, parent_key)
        for group in range(self.groups):
            row += _details(number * self.groups + group)
        return row

    def _create(self, types):
        columns = ", ".join(map(" ".join, zip(self.columns, types, strict=True)))
        return f"CREATE TABLE {self.name} ({columns}{', PRIMARY KEY (id)' * self.has_key})"


def _details(number):
    """An eighth are NULL, which is a tenth of a row. A tenth of the text needs escapes."""
    noise = (number + 1) * 0x9E3779B97F4A7C15 % 2**64
    draws = blake2b(noise.to_bytes(8), digest_size=12).digest()
    day, second = divmod(number * 7 % (len(_DATES) * 86400), 86400)
    values = (
        noise % 499 + 1,
        f"{'-' * (draws[8] < 26)}{(noise >> 8) % 99_991 + 1}.{(noise >> 26) % 100:02}",
        f"{((noise >> 16) % 997 + 1) * (draws[9] >= 26)}.{(noise >> 30) % 9999 + 1:04}",
        _STATUSES[(noise >> 44) % 5],
        _DATES[(noise >> 48) % len(_DATES)],
        f"{_DATES[day]} {second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}",
        f"PO{_between(draws[10], '-')}{noise >> 24:012X}",
        f"{_NOTES[noise >> 62]},{_between(draws[11], ' ')}gate {noise % 9973}",
    )
    return tuple(
        [value if draw >= 32 else None for value, draw in zip(values, draws, strict=False)]
    )


def _between(draw, usual):
    # Two of the three text columns have these, so it is 15% of each.
    return _AWKWARD[draw % len(_AWKWARD)] if draw < 39 else usual


def image(row):
    """A row's payload and size array. The tests' general encoder takes twenty times as long."""
    fixed, variable = [_TWO_KEYS.pack(row[0], row[1])], []
    for at in range(len(_KEYS), len(row), len(_DETAILS)):
        quantity, amount, price, status, due, changed, reference, note = row[at : at + 8]
        moment = changed and changed.replace("-", "").replace(":", "").replace(" ", "")
        numbers = quantity or -(2**15), _packed(amount), _packed(price)
        padded = status.encode().ljust(8) if status else b""
        fixed.append(_FIXED.pack(*numbers, padded, _DAY_NUMBERS[due], _packed(moment)))
        for text in (reference, note):
            variable.append(b"\x01\x00" if text is None else bytes([len(text)]) + text.encode())
    return b"".join(fixed + variable), [len(value) for value in variable]


def _packed(text):
    """NULL, or a number other than 0 with an even count of digits after its point."""
    if text is None:
        return b""
    whole, _, fraction = text.lstrip("-").partition(".")
    digits = str(int(whole + fraction))
    digits = digits.zfill(len(digits) + len(digits) % 2)
    head = 192 + (len(digits) - len(fraction)) // 2
    if text.startswith("-"):
        head, digits = 255 - head, str(10 ** len(digits) - int(digits)).zfill(len(digits))
    return bytes([head]) + bytes.fromhex(digits).translate(_BASE_100)


def fingerprint(row):
    """What `Database.contents` adds up for each row."""
    text = "|".join([str(value) for value in row if value is not None])
    return int(md5(text.encode()).hexdigest()[:12], 16)
