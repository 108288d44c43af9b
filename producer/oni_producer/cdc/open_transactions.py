"""The transactions that have begun and not ended. No step costs more for their number."""

from heapq import heapify, heappop, heappush

from oni_producer.cdc.buffer import RecordBuffer


class OpenTransaction:
    def __init__(self, begin_lsn: int, records: RecordBuffer) -> None:
        self.begin_lsn = begin_lsn
        """When the BEGIN was not seen, a position from which the records come again."""
        self.records = records
        self.begun, self.in_order = False, True
        self.started = self.uid = self.last_lsn = self.record_count = 0


class OpenTransactions:
    def __init__(self) -> None:
        self.by_id: dict[int, OpenTransaction] = {}
        self._beginnings: list[tuple[int, int]] = []
        """A heap of LSN and id. It also holds some that have ended."""

    def add(self, txid: int, transaction: OpenTransaction) -> OpenTransaction:
        self.by_id[txid] = transaction
        heappush(self._beginnings, (transaction.begin_lsn, txid))
        if len(self._beginnings) > 2 * len(self.by_id) + 64:
            self._beginnings = [(each.begin_lsn, id_) for id_, each in self.by_id.items()]
            heapify(self._beginnings)
        return transaction

    def drop(self, txid: int) -> None:
        if transaction := self.by_id.pop(txid, None):
            transaction.records.close()

    def oldest(self, otherwise: int) -> int:
        """The first BEGIN's LSN, unless `otherwise` is earlier."""
        while self._beginnings:
            lsn, txid = self._beginnings[0]
            transaction = self.by_id.get(txid)
            if transaction is not None and transaction.begin_lsn == lsn:
                return min(lsn, otherwise)
            heappop(self._beginnings)
        return otherwise
