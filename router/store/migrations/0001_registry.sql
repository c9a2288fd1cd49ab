-- One row. Every writer updates it first, so writers take turns and revisions are in commit order.
CREATE TABLE revision (number BIGINT NOT NULL);
INSERT INTO revision VALUES (0);

-- JSON documents. `revision` is 0 for kinds that replicas do not follow, and a followed
-- record that was deleted stays, with an empty body, so that they learn of it.
CREATE TABLE records (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    body TEXT NOT NULL,
    time BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE INDEX records_by_revision ON records (revision);
CREATE INDEX records_by_time ON records (kind, time);

-- Uploaded code and shared embeddings, by the skill that they belong to.
CREATE TABLE blobs (
    key TEXT NOT NULL PRIMARY KEY,
    kind TEXT NOT NULL,
    skill TEXT NOT NULL,
    bytes BYTEA NOT NULL
);
CREATE INDEX blobs_by_skill ON blobs (skill);

CREATE TABLE audit (
    id BIGINT NOT NULL PRIMARY KEY,
    subject TEXT NOT NULL,
    team TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX audit_by_subject ON audit (subject, id);
