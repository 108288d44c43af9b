BEGIN TRANSACTION;
CREATE TABLE "bag" (
  "n" INT
);
INSERT INTO "bag" VALUES(1);
INSERT INTO "bag" VALUES(1);
CREATE TABLE "oni_checkpoint" (
  "group_id" TEXT NOT NULL,
  "topic" TEXT NOT NULL,
  "partition_id" INT NOT NULL,
  "next_offset" BIGINT,
  "last_mark" BIGINT,
  "stream_id" TEXT,
  "source_time" BIGINT,
  "converge_until" BIGINT,
  "reached_gap" BIGINT,
  "accepted_gap" BIGINT,
  "owner_number" BIGINT,
  "format_version" INT,
  PRIMARY KEY ("group_id", "topic", "partition_id")
);
INSERT INTO "oni_checkpoint" VALUES('books','ledger',0,10,2,'194ec60e2f244367a53a2b168f4be3d2',1700000014,0,0,0,1,1);
INSERT INTO "oni_checkpoint" VALUES('books','ledger',1,3,2,'194ec60e2f244367a53a2b168f4be3d2',1700000014,0,0,0,1,1);
CREATE TABLE "oni_dead_letters" (
  "group_id" TEXT NOT NULL,
  "topic" TEXT NOT NULL,
  "stream_id" TEXT NOT NULL,
  "seq" BIGINT NOT NULL,
  "change_index" BIGINT NOT NULL,
  "source_table" TEXT,
  "op" TEXT,
  "set_aside" BIGINT,
  "error_text" TEXT,
  "old_key" TEXT,
  "new_key" TEXT,
  "superseded" INT,
  "record_json" TEXT,
  "format_version" INT,
  PRIMARY KEY ("group_id", "topic", "stream_id", "seq", "change_index")
);
INSERT INTO "oni_dead_letters" VALUES('books','ledger','194ec60e2f244367a53a2b168f4be3d2',3,0,'informix.t','insert',1798527876,NULL,NULL,'18b0b6bc0e447e78253e2814c47e99a2',0,'{"header": {"version": 1, "database": "stores", "epoch": 1, "seq": 3, "count": 2, "txid": 25, "uid": 54321, "user": null, "started": 1700000011, "committed": 1700000014, "begin_lsn": "7000002c0", "commit_lsn": "700000380", "overlap": false, "load": null}, "body": {"index": 0, "lsn": "700000300", "op": "insert", "owner": "informix", "table": "t", "before": null, "after": "{\"id\":2,\"n\":2}", "schema": "{\"columns\":[{\"name\":\"id\",\"type\":\"integer\",\"nullable\":true},{\"name\":\"n\",\"type\":\"integer\",\"nullable\":true}],\"key\":[\"id\"],\"primary_key\":[\"id\"],\"unique\":[]}", "detail": null, "sql": "INSERT INTO t (id, n) VALUES (2, 2)"}, "partition": 0, "offset": 7}',1);
INSERT INTO "oni_dead_letters" VALUES('books','ledger','194ec60e2f244367a53a2b168f4be3d2',3,1,'informix.t','insert',1798527876,'UNIQUE constraint failed: t.id',NULL,'0d2c8ac27d6831b70fbea366b76aa044',0,'{"header": {"version": 1, "database": "stores", "epoch": 1, "seq": 3, "count": 2, "txid": 25, "uid": 54321, "user": null, "started": 1700000011, "committed": 1700000014, "begin_lsn": "7000002c0", "commit_lsn": "700000380", "overlap": false, "load": null}, "body": {"index": 1, "lsn": "700000340", "op": "insert", "owner": "informix", "table": "t", "before": null, "after": "{\"id\":4,\"n\":4}", "schema": "{\"columns\":[{\"name\":\"id\",\"type\":\"integer\",\"nullable\":true},{\"name\":\"n\",\"type\":\"integer\",\"nullable\":true}],\"key\":[\"id\"],\"primary_key\":[\"id\"],\"unique\":[]}", "detail": null, "sql": "INSERT INTO t (id, n) VALUES (4, 4)"}, "partition": 0, "offset": 8}',1);
CREATE TABLE "oni_tables" (
  "group_id" TEXT NOT NULL,
  "topic" TEXT NOT NULL,
  "target_table" TEXT NOT NULL,
  "source_table" TEXT,
  "partition_id" INT,
  "partition_since" BIGINT,
  "stream_id" TEXT,
  "applied_mark" BIGINT,
  "refill_epoch" INT,
  "format_version" INT,
  PRIMARY KEY ("group_id", "topic", "target_table")
);
INSERT INTO "oni_tables" VALUES('books','ledger','main.t','informix.t',0,2,NULL,NULL,NULL,1);
INSERT INTO "oni_tables" VALUES('books','ledger','main.bag','informix.bag',0,2,'194ec60e2f244367a53a2b168f4be3d2',2,NULL,1);
CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER);
INSERT INTO "t" VALUES(1,1);
INSERT INTO "t" VALUES(3,3);
INSERT INTO "t" VALUES(4,0);
COMMIT;
