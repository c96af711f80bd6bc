PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run BIGINT NOT NULL,
    attempt INTEGER NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    kind TEXT NOT NULL,
    position BIGINT NOT NULL,
    data BLOB NOT NULL
);
INSERT INTO "events" VALUES(1,1,1,1799145945.3073764,'stdout',0,X'617474656D707420310A');
INSERT INTO "events" VALUES(2,1,1,1799145945.307555,'attempt',0,X'7B2272756E223A20312C2022617474656D7074223A20312C2022737461727465645F6174223A20313739393134353934352E333036353536352C2022656E6465645F6174223A20313739393134353934352E3330373535352C2022726573756C74223A206E756C6C2C2022657869745F636F6465223A20312C2022637075223A20302E303030363739393939393939393939393939392C20226D656D6F7279223A206E756C6C2C2022726561736F6E223A202265786974222C20226572726F72223A20226578697420636F64652031222C202274726163656261636B223A206E756C6C7D');
INSERT INTO "events" VALUES(3,1,2,1799145945.3091919,'stdout',0,X'617474656D707420320A');
INSERT INTO "events" VALUES(4,2,1,1799145945.5644352,'stdout',0,X'68656C6C6F0A');
CREATE TABLE hours (
    hour BIGINT NOT NULL,
    state TEXT NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (hour, state)
) WITHOUT ROWID;
INSERT INTO "hours" VALUES(1799143200,'failed',1);
INSERT INTO "hours" VALUES(1799143200,'succeeded',1);
CREATE TABLE listings (
    job TEXT NOT NULL,
    node TEXT NOT NULL,
    source TEXT NOT NULL,
    timing TEXT NOT NULL,
    definition TEXT,
    error TEXT,
    PRIMARY KEY (job, node, source)
) WITHOUT ROWID;
INSERT INTO "listings" VALUES('greet','first','/srv/jobs.d/greet.toml','','{"timezone":"UTC","command":["echo","hello"],"cwd":"/","id":"greet","source":"/srv/jobs.d/greet.toml"}',NULL);
INSERT INTO "listings" VALUES('nightly','first','/srv/jobs.d/nightly.toml','30 2 * * *|||UTC||','{"timezone":"UTC","command":"echo attempt $JOBCTL_ATTEMPT; test $JOBCTL_RUN != 1","cron":"30 2 * * *","retries":1,"backoff":0.0,"id":"nightly","source":"/srv/jobs.d/nightly.toml","written":"30 2 * * *"}',NULL);
CREATE TABLE locks (name TEXT PRIMARY KEY, run BIGINT NOT NULL) WITHOUT ROWID;
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID
;
INSERT INTO "notes" VALUES('catalog/first','"4c4fcfcc14974348"');
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    topic TEXT NOT NULL,
    node TEXT NOT NULL,
    data TEXT NOT NULL,
    due_at DOUBLE PRECISION NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE pauses (
    name TEXT PRIMARY KEY,
    since DOUBLE PRECISION NOT NULL,
    until DOUBLE PRECISION NOT NULL,
    changed_at DOUBLE PRECISION NOT NULL
) WITHOUT ROWID;
INSERT INTO "pauses" VALUES('nightly',1799145945.7259951,1000000000000000.0,1799145945.7259951);
CREATE TABLE runners (
    id TEXT PRIMARY KEY,
    node TEXT NOT NULL,
    kind TEXT NOT NULL,
    pid INTEGER NOT NULL,
    started_at DOUBLE PRECISION NOT NULL,
    seen_at DOUBLE PRECISION NOT NULL
) WITHOUT ROWID;
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    job TEXT NOT NULL,
    queue TEXT NOT NULL,
    lane TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT,
    origin TEXT NOT NULL,
    attempt INTEGER NOT NULL DEFAULT 1,
    retries INTEGER,
    count BIGINT NOT NULL DEFAULT 1,
    priority INTEGER NOT NULL DEFAULT 0,
    depth INTEGER NOT NULL DEFAULT 0,
    key TEXT,
    parent BIGINT,
    root BIGINT,
    rerun_as BIGINT,
    slot DOUBLE PRECISION,
    scope TEXT,
    created_at DOUBLE PRECISION NOT NULL,
    scheduled_at DOUBLE PRECISION NOT NULL,
    due_at DOUBLE PRECISION,
    expires_at DOUBLE PRECISION,
    started_at DOUBLE PRECISION,
    ended_at DOUBLE PRECISION,
    runner TEXT,
    node TEXT,
    stop TEXT,
    exit_code INTEGER,
    cpu DOUBLE PRECISION,
    memory BIGINT,
    progress DOUBLE PRECISION,
    progress_message TEXT,
    trace TEXT,
    error TEXT,
    options TEXT,
    args TEXT NOT NULL DEFAULT '{}',
    result TEXT,
    traceback TEXT
);
INSERT INTO "runs" VALUES(1,'nightly','default','nightly/retry//default','failed','exit','call',2,NULL,1,0,0,NULL,NULL,NULL,NULL,NULL,NULL,1799145945.2197304,1799145945.2197304,NULL,NULL,1799145945.3085554,1799145945.309335,NULL,'first',NULL,1,0.000525,NULL,NULL,NULL,NULL,'exit code 1',NULL,'{}',NULL,NULL);
INSERT INTO "runs" VALUES(2,'greet','default','greet/call//default','succeeded',NULL,'call',1,NULL,1,0,0,NULL,NULL,NULL,NULL,NULL,NULL,1799145945.4748917,1799145945.4748917,NULL,NULL,1799145945.563288,1799145945.5646074,NULL,'first',NULL,0,0.000895,NULL,NULL,NULL,NULL,NULL,NULL,'{}',NULL,NULL);
INSERT INTO "runs" VALUES(3,'nightly','default','nightly/call//default','queued',NULL,'call',1,NULL,1,0,0,NULL,NULL,NULL,NULL,NULL,NULL,1799145945.9318471,1799145945.9318471,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{}',NULL,NULL);
CREATE TABLE schedules (
    job TEXT PRIMARY KEY,
    generation INTEGER NOT NULL DEFAULT 0,
    timing TEXT NOT NULL DEFAULT '',
    runs BIGINT NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE TABLE starts (
    name TEXT NOT NULL,
    total BIGINT NOT NULL,
    count INTEGER NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (name, total)
) WITHOUT ROWID;
CREATE TABLE totals (
    job TEXT NOT NULL,
    state TEXT NOT NULL,
    count BIGINT NOT NULL,
    seconds DOUBLE PRECISION NOT NULL,
    late DOUBLE PRECISION NOT NULL,
    last_run BIGINT NOT NULL,
    last_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (job, state)
) WITHOUT ROWID;
INSERT INTO "totals" VALUES('greet','succeeded',1,0.0013194084167480469,0.088396310806274414,2,1799145945.5646074);
INSERT INTO "totals" VALUES('nightly','failed',1,0.00077962875366210938,0.0,1,1799145945.309335);
CREATE UNIQUE INDEX one_run_a_slot ON runs (job, scope, slot) WHERE slot IS NOT NULL;
CREATE UNIQUE INDEX one_run_a_key ON runs (key, job) WHERE key IS NOT NULL AND ended_at IS NULL;
CREATE INDEX ready ON runs (lane, priority DESC, depth DESC, id)
    WHERE state = 'queued' AND due_at IS NULL;
CREATE INDEX delayed ON runs (due_at) WHERE state = 'queued' AND due_at IS NOT NULL;
CREATE INDEX planned ON runs (due_at) WHERE state = 'planned';
CREATE INDEX expiring ON runs (expires_at)
    WHERE expires_at IS NOT NULL AND (state = 'queued' OR state = 'held');
CREATE INDEX waiting_slots ON runs (job)
    WHERE slot IS NOT NULL AND (state = 'queued' OR state = 'held');
CREATE INDEX running ON runs (job) WHERE state = 'running';
CREATE INDEX stopping ON runs (runner) WHERE stop IS NOT NULL AND ended_at IS NULL;
CREATE INDEX unusual ON runs (state, id)
    WHERE state = 'held' OR state = 'failed' OR state = 'cancelled' OR state = 'skipped';
CREATE INDEX history ON runs (job, id);
CREATE INDEX children ON runs (parent) WHERE parent IS NOT NULL;
CREATE INDEX open_families ON runs (root) WHERE root IS NOT NULL AND ended_at IS NULL;
CREATE INDEX events_of_run ON events (run, id);
CREATE INDEX listings_of_file ON listings (node, source);
CREATE INDEX outbox_due ON outbox (topic, due_at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('events',4);
COMMIT;
