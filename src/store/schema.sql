CREATE TABLE jobs (id INTEGER PRIMARY KEY, record TEXT NOT NULL) STRICT;

-- Apart from the record, as it is large and needed only to start a worker. Of a secret it holds the
-- name and a salted hash.
CREATE TABLE environments (job INTEGER PRIMARY KEY, sealed TEXT NOT NULL) STRICT;

-- `closed` is null while the reply is in its job's outbox.
CREATE TABLE replies (
    job INTEGER NOT NULL,
    id INTEGER NOT NULL,
    at INTEGER NOT NULL,
    closed TEXT,
    text TEXT NOT NULL,
    PRIMARY KEY (job, id)
) STRICT;
CREATE INDEX open_replies ON replies (job) WHERE closed IS NULL;
CREATE INDEX first_prompts ON replies (at) WHERE id = 1;

CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    job INTEGER NOT NULL,
    -- Its order in the conversation. A reply has none until it has arrived.
    place INTEGER,
    reply INTEGER,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    -- Left out of `search`: indexing it would hold every job up, and would rule little out.
    long INTEGER AS (octet_length(text) > 32768)
) STRICT;
CREATE INDEX conversations ON messages (job, place);
CREATE UNIQUE INDEX sent_replies ON messages (job, reply) WHERE reply IS NOT NULL;
CREATE INDEX long_messages ON messages (job) WHERE long;

-- Which runs of three characters each message has, but not where.
CREATE VIRTUAL TABLE search USING fts5(
    text, content = messages, content_rowid = id, columnsize = 0, detail = none, tokenize = trigram
);
CREATE TRIGGER index_message AFTER INSERT ON messages WHEN NOT new.long BEGIN
    INSERT INTO search (rowid, text) VALUES (new.id, new.text);
END;
CREATE TRIGGER unindex_message AFTER DELETE ON messages WHEN NOT old.long BEGIN
    INSERT INTO search (search, rowid, text) VALUES ('delete', old.id, old.text);
END;

CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    job INTEGER NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    reply INTEGER
) STRICT;
CREATE INDEX events_of_job ON events (job);

-- Requests that have taken effect, in case their clients never heard.
CREATE TABLE requests (seq INTEGER PRIMARY KEY, key INTEGER NOT NULL UNIQUE, job INTEGER NOT NULL) STRICT;
