CREATE TABLE public.bag (
    n integer
);
CREATE TABLE public.oni_checkpoint (
    group_id character varying(200) NOT NULL,
    topic character varying(249) NOT NULL,
    partition_id integer NOT NULL,
    next_offset bigint,
    last_mark bigint,
    stream_id character varying(64),
    source_time bigint,
    converge_until bigint,
    reached_gap bigint,
    accepted_gap bigint,
    owner_number bigint,
    format_version smallint
);
CREATE TABLE public.oni_dead_letters (
    group_id character varying(200) NOT NULL,
    topic character varying(249) NOT NULL,
    stream_id character varying(32) NOT NULL,
    seq bigint NOT NULL,
    change_index bigint NOT NULL,
    source_table character varying(260),
    op character varying(16),
    set_aside bigint,
    error_text character varying(900),
    old_key character varying(32),
    new_key character varying(32),
    superseded smallint,
    record_json text,
    format_version smallint
);
CREATE TABLE public.oni_tables (
    group_id character varying(200) NOT NULL,
    topic character varying(249) NOT NULL,
    target_table character varying(260) NOT NULL,
    source_table character varying(260),
    partition_id integer,
    partition_since bigint,
    stream_id character varying(64),
    applied_mark bigint,
    refill_epoch integer,
    format_version smallint
);
CREATE TABLE public.t (
    id integer NOT NULL,
    n integer
);
INSERT INTO public.bag VALUES (1);
INSERT INTO public.bag VALUES (1);
INSERT INTO public.oni_checkpoint VALUES ('books', 'ledger', 0, 10, 2, '194ec60e2f244367a53a2b168f4be3d2', 1700000014, 0, 0, 0, 1, 1);
INSERT INTO public.oni_checkpoint VALUES ('books', 'ledger', 1, 3, 2, '194ec60e2f244367a53a2b168f4be3d2', 1700000014, 0, 0, 0, 1, 1);
INSERT INTO public.oni_dead_letters VALUES ('books', 'ledger', '194ec60e2f244367a53a2b168f4be3d2', 3, 0, 'informix.t', 'insert', 1798527874, NULL, NULL, '18b0b6bc0e447e78253e2814c47e99a2', 0, '{"header": {"version": 1, "database": "stores", "epoch": 1, "seq": 3, "count": 2, "txid": 25, "uid": 54321, "user": null, "started": 1700000011, "committed": 1700000014, "begin_lsn": "7000002c0", "commit_lsn": "700000380", "overlap": false, "load": null}, "body": {"index": 0, "lsn": "700000300", "op": "insert", "owner": "informix", "table": "t", "before": null, "after": "{\"id\":2,\"n\":2}", "schema": "{\"columns\":[{\"name\":\"id\",\"type\":\"integer\",\"nullable\":true},{\"name\":\"n\",\"type\":\"integer\",\"nullable\":true}],\"key\":[\"id\"],\"primary_key\":[\"id\"],\"unique\":[]}", "detail": null, "sql": "INSERT INTO t (id, n) VALUES (2, 2)"}, "partition": 0, "offset": 7}', 1);
INSERT INTO public.oni_dead_letters VALUES ('books', 'ledger', '194ec60e2f244367a53a2b168f4be3d2', 3, 1, 'informix.t', 'insert', 1798527874, 'duplicate key value violates unique constraint "t_pkey" (SQLSTATE 23505)', NULL, '0d2c8ac27d6831b70fbea366b76aa044', 0, '{"header": {"version": 1, "database": "stores", "epoch": 1, "seq": 3, "count": 2, "txid": 25, "uid": 54321, "user": null, "started": 1700000011, "committed": 1700000014, "begin_lsn": "7000002c0", "commit_lsn": "700000380", "overlap": false, "load": null}, "body": {"index": 1, "lsn": "700000340", "op": "insert", "owner": "informix", "table": "t", "before": null, "after": "{\"id\":4,\"n\":4}", "schema": "{\"columns\":[{\"name\":\"id\",\"type\":\"integer\",\"nullable\":true},{\"name\":\"n\",\"type\":\"integer\",\"nullable\":true}],\"key\":[\"id\"],\"primary_key\":[\"id\"],\"unique\":[]}", "detail": null, "sql": "INSERT INTO t (id, n) VALUES (4, 4)"}, "partition": 0, "offset": 8}', 1);
INSERT INTO public.oni_tables VALUES ('books', 'ledger', 'public.t', 'informix.t', 0, 2, NULL, NULL, NULL, 1);
INSERT INTO public.oni_tables VALUES ('books', 'ledger', 'public.bag', 'informix.bag', 0, 2, '194ec60e2f244367a53a2b168f4be3d2', 2, NULL, 1);
INSERT INTO public.t VALUES (4, 0);
INSERT INTO public.t VALUES (1, 1);
INSERT INTO public.t VALUES (3, 3);
ALTER TABLE ONLY public.oni_checkpoint
    ADD CONSTRAINT oni_checkpoint_pkey PRIMARY KEY (group_id, topic, partition_id);
ALTER TABLE ONLY public.oni_dead_letters
    ADD CONSTRAINT oni_dead_letters_pkey PRIMARY KEY (group_id, topic, stream_id, seq, change_index);
ALTER TABLE ONLY public.oni_tables
    ADD CONSTRAINT oni_tables_pkey PRIMARY KEY (group_id, topic, target_table);
ALTER TABLE ONLY public.t
    ADD CONSTRAINT t_pkey PRIMARY KEY (id);
