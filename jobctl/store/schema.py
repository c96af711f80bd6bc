"""The ledger's tables. A released format is never edited: a change is a new entry in FORMATS."""

from jobctl.errors import StoreError

_FORMAT_1 = """
CREATE TABLE runs (
    id {id},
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
    args TEXT NOT NULL DEFAULT '{{}}',
    result TEXT,
    traceback TEXT
);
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

CREATE TABLE events (
    id {rising_id},
    run BIGINT NOT NULL,
    attempt INTEGER NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    kind TEXT NOT NULL,
    position BIGINT NOT NULL,
    data {blob} NOT NULL
);
CREATE INDEX events_of_run ON events (run, id);

CREATE TABLE locks (name TEXT PRIMARY KEY, run BIGINT NOT NULL) {narrow};

CREATE TABLE starts (
    name TEXT NOT NULL,
    total BIGINT NOT NULL,
    count INTEGER NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (name, total)
) {narrow};

CREATE TABLE listings (
    job TEXT NOT NULL,
    node TEXT NOT NULL,
    source TEXT NOT NULL,
    timing TEXT NOT NULL,
    definition TEXT,
    error TEXT,
    PRIMARY KEY (job, node, source)
) {narrow};
CREATE INDEX listings_of_file ON listings (node, source);

CREATE TABLE pauses (
    name TEXT PRIMARY KEY,
    since DOUBLE PRECISION NOT NULL,
    until DOUBLE PRECISION NOT NULL,
    changed_at DOUBLE PRECISION NOT NULL
) {narrow};

CREATE TABLE schedules (
    job TEXT PRIMARY KEY,
    generation INTEGER NOT NULL DEFAULT 0,
    timing TEXT NOT NULL DEFAULT '',
    runs BIGINT NOT NULL DEFAULT 0
) {narrow};

CREATE TABLE totals (
    job TEXT NOT NULL,
    state TEXT NOT NULL,
    count BIGINT NOT NULL,
    seconds DOUBLE PRECISION NOT NULL,
    late DOUBLE PRECISION NOT NULL,
    last_run BIGINT NOT NULL,
    last_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (job, state)
) {narrow};

CREATE TABLE hours (
    hour BIGINT NOT NULL,
    state TEXT NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (hour, state)
) {narrow};

CREATE TABLE runners (
    id TEXT PRIMARY KEY,
    node TEXT NOT NULL,
    kind TEXT NOT NULL,
    pid INTEGER NOT NULL,
    started_at DOUBLE PRECISION NOT NULL,
    seen_at DOUBLE PRECISION NOT NULL
) {narrow};

CREATE TABLE outbox (
    id {rising_id},
    topic TEXT NOT NULL,
    node TEXT NOT NULL,
    data TEXT NOT NULL,
    due_at DOUBLE PRECISION NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX outbox_due ON outbox (topic, due_at);

CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) {narrow}
"""

FORMATS = [_FORMAT_1]
VERSION = len(FORMATS)


def refuse_newer(version: int, where: str, known: int = VERSION) -> None:
    if version > known:
        raise StoreError(
            f"{where} has format {version}, and this jobctl reads formats up to {known}: "
            "upgrade jobctl"
        )


def steps_from(version: int, types: dict[str, str]) -> list[str]:
    """The statements that bring a ledger up to date, with one database's names for the types."""
    return [step for text in FORMATS[version:] for step in text.format_map(types).split(";")]
