"""A day at a small shop: what its tills write to the log, and the rows they leave behind."""

import random
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import count

from oni_shared.core.image import Row
from oni_shared.schema import Column, Table
from oni_shared.types import parse_type
from oni_tools.demo.capture import CaptureWriter, Change


def _table(name: str, key: tuple[str, ...], /, **types: str) -> Table:
    columns = tuple(Column(column, parse_type(type_)) for column, type_ in types.items())
    return Table("informix", name, columns, key)


MOMENT = "datetime year to second"
CUSTOMER = _table(
    "customer",
    ("num",),
    num="serial",
    name="varchar(40)",
    city="varchar(20)",
    since="date",
    balance="money(12,2)",
)
PRODUCT = _table(
    "product", ("sku",), sku="char(6)", name="varchar(40)", price="money(8,2)", stock="decimal(9,3)"
)
SALE = _table(
    "sale",
    ("num",),
    num="serial",
    customer="integer",
    note="varchar(60)",
    total="money(10,2)",
    placed=MOMENT,
    paid="boolean",
    paid_at=MOMENT,
)
# No key, and equal rows: a change that was applied twice would show here.
STOCK_MOVE = _table("stock_move", (), sku="char(6)", kilos="decimal(7,3)")
TABLES = (CUSTOMER, PRODUCT, SALE, STOCK_MOVE)

TILLS = 3
CUSTOMERS = 60
VISITS_PER_TILL = 400
_CENT = Decimal("0.01")
_CITIES = ("Zürich", "São Paulo", "Málaga", "Besançon", "Tromsø", "L'Aquila")
_GOODS = ("Café moulu", "Gruyère", "Jalapeños", "Müsli", "Pâté", "Açaí", "Knäckebröd", "Thé vert")
_NOTES = (None, None, "", "10% off?", 'the "usual"', "it's a gift", "bay 4\\5", "ring\ntwice")
_WEIGHTS = tuple(map(Decimal, ("0.125", "0.250", "0.500", "1.000", "2.750")))


class Shop:
    """The same day every time. Tills share no rows, as if each held its locks."""

    def __init__(self) -> None:
        self.capture = CaptureWriter("shop", TABLES)
        self.committed = self.rolled_back = 0
        self.changes = Counter[str]()
        """Committed inserts, updates and deletes."""
        self._rows: dict[Table, dict[object, Row]] = {table: {} for table in TABLES}
        self._random = random.Random(1)
        self._now = datetime(2024, 3, 15, 8)
        self._sale_numbers = count(1)

        tills = [self._work(till) for till in range(TILLS)]
        while tills:
            till = self._random.choice(tills)
            self._now += timedelta(seconds=self._random.randrange(8))
            if next(till, None) is None:
                tills.remove(till)

    def rows(self, table: Table) -> list[Row]:
        """What the committed transactions left in a table."""
        return list(self._rows[table].values())

    def _work(self, till: int) -> Iterator[Change]:
        yield from self._transaction(till, self._open_up(till))
        for _ in range(VISITS_PER_TILL):
            customer = self._rows[CUSTOMER][self._random.choice(self._customer_numbers(till))]
            [errand] = self._random.choices((self._buy, self._pay, self._cancel), (7, 2, 1))
            declined = self._random.random() < 0.05
            yield from self._transaction(till, errand(customer), roll_back=declined)

    def _transaction(
        self, till: int, statements: Iterator[Change], roll_back: bool = False
    ) -> Iterator[Change]:
        """Pauses after each statement, so that the tills interleave in the log."""
        txid, changes = 20 + till, list(statements)
        if not changes:
            return
        self.capture.begin(txid, self._now.replace(tzinfo=UTC), user_id=1000 + till)
        for change in changes:
            self.capture.change(txid, *change)
            yield change
        if roll_back:
            self.capture.rollback(txid)
            self.rolled_back += 1
            return
        self.capture.commit(txid, self._now.replace(tzinfo=UTC))
        self.committed += 1
        for change in changes:
            self._apply(*change)

    def _apply(self, table: Table, before: Row | None, after: Row | None) -> None:
        rows = self._rows[table]
        if before:
            del rows[before[table.key[0]]]
        if after:
            rows[after[table.key[0]] if table.key else len(rows)] = after
        self.changes["updates" if before and after else "deletes" if before else "inserts"] += 1

    @staticmethod
    def _customer_numbers(till: int) -> range:
        return range(1 + till, 1 + CUSTOMERS, TILLS)

    @staticmethod
    def _skus(till: int) -> list[str]:
        return [f"T{till}-{number:03}" for number in range(len(_GOODS))]

    def _open_up(self, till: int) -> Iterator[Change]:
        for number in self._customer_numbers(till):
            customer = {
                "num": number,
                "name": f"Customer nº {number}",
                "city": self._random.choice(_CITIES),
                "since": date(2015, 1, 1) + timedelta(days=self._random.randrange(3000)),
                "balance": Decimal("0.00"),
            }
            yield CUSTOMER, None, customer
        for sku, name in zip(self._skus(till), _GOODS, strict=True):
            price = self._random.randrange(150, 4000) * _CENT
            stock = Decimal("200.000")
            yield PRODUCT, None, {"sku": sku, "name": name, "price": price, "stock": stock}

    def _buy(self, customer: Row) -> Iterator[Change]:
        total = Decimal("0.00")
        shelf = self._skus((customer["num"] - 1) % TILLS)
        for sku in self._random.sample(shelf, self._random.randint(1, 3)):
            product, kilos = self._rows[PRODUCT][sku], self._random.choice(_WEIGHTS)
            total += (product["price"] * kilos).quantize(_CENT)
            yield PRODUCT, product, product | {"stock": product["stock"] - kilos}
            yield STOCK_MOVE, None, {"sku": sku, "kilos": -kilos}
        sale = {
            "num": next(self._sale_numbers),
            "customer": customer["num"],
            "note": self._random.choice(_NOTES),
            "total": total,
            "placed": self._now,
            "paid": False,
            "paid_at": None,
        }
        yield SALE, None, sale
        yield _credit(customer, -total)

    def _pay(self, customer: Row) -> Iterator[Change]:
        if sales := self._unpaid(customer):
            for sale in sales:
                yield SALE, sale, sale | {"paid": True, "paid_at": self._now}
            yield _credit(customer, -customer["balance"])

    def _cancel(self, customer: Row) -> Iterator[Change]:
        if sales := self._unpaid(customer):
            yield SALE, sales[-1], None
            yield _credit(customer, sales[-1]["total"])

    def _unpaid(self, customer: Row) -> list[Row]:
        return [s for s in self.rows(SALE) if s["customer"] == customer["num"] and not s["paid"]]


def _credit(customer: Row, amount: Decimal) -> Change:
    return CUSTOMER, customer, customer | {"balance": customer["balance"] + amount}
