"""A stand-in for an Informix server: it speaks SQLI on loopback and emits CDC records.

It is written from the vendor's manual and recorded bytes. It is not Informix, and shares no code
with the product. `Standin` is a private server with controls; the `informix_url` fixture names the
shared one, or a real server. Both begin with the databases sysmaster, syscdcv1 and `oni`
(logged, en_US.819). Log in under any server name.

SQL that it takes (SQLite evaluates the queries, so joins, subqueries and grouping work):

    CREATE DATABASE x [WITH [BUFFERED] LOG | WITH LOG MODE ANSI]   in the connection's DB_LOCALE
    DROP DATABASE; DATABASE x; UPDATE STATISTICS [FOR TABLE t]
    CREATE [RAW] TABLE [owner.]t    every scalar type, TEXT, BYTE, BLOB, CLOB, JSON, BSON, ROW, SET,
                                    MULTISET, LIST; NOT NULL, DEFAULT, PRIMARY KEY, UNIQUE,
                                    CHECK, REFERENCES, FRAGMENT BY, RANGE (c) INTERVAL (n)
    CREATE [UNIQUE] INDEX, CREATE VIEW, CREATE TRIGGER (catalog only), DROP ..., RENAME COLUMN|TABLE
    ALTER TABLE t ADD|DROP|MODIFY ..., ALTER TABLE t TYPE (RAW|STANDARD)
    ALTER FRAGMENT ON TABLE t ATTACH u | DETACH [PARTITION] p u        (catalog only)
    INSERT ... VALUES | SELECT, UPDATE, DELETE, MERGE, TRUNCATE
    SELECT [SKIP n] [FIRST n], ROWID, x::type, CAST, DATETIME (...) and INTERVAL (...) literals
    FILETOBLOB, FILETOCLOB, LOTOFILE; bytes and text may also be bound straight to a BLOB or CLOB
    BEGIN|COMMIT|ROLLBACK WORK, SAVEPOINT s, ROLLBACK TO SAVEPOINT s, RELEASE SAVEPOINT s
    SET ISOLATION|LOCK MODE|CONSTRAINTS|[BUFFERED] LOG, LOCK TABLE t IN SHARE|EXCLUSIVE MODE
    EXECUTE FUNCTION [syscdcv1:][informix.]cdc_...(...)

Double quotes make a name under DELIMIDENT and a string otherwise. `catalog.py` lists the catalog
tables and their columns. A ROW or a collection is kept as the text of its literal. For many rows,
join a table of digits with itself in INSERT ... SELECT.

`traits.py` holds what is not known of real servers, and `locks.py` who waits for whom.

Where it knowingly differs from Informix: UPDATE and DELETE wait only for the rows that they change;
DDL is not in the log; two owners cannot have tables of one name; triggers do nothing; a functional
index checks nothing; a string may hold a newline; text sorts by code point in every locale; a long
transaction is never aborted; the end of a session does not flush the log.
"""

from tests.standin.server import Standin
from tests.standin.traits import Traits

__all__ = ["Standin", "Traits"]
