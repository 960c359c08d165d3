-- Format 1. Once a format is released its file never changes: the next number brings the next format.

-- A photo, or with no digest a count that was made by eye. These rows stay small, so that lists are quick.
CREATE TABLE photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest TEXT UNIQUE,
    name TEXT NOT NULL,
    day TEXT NOT NULL,
    taken TEXT,
    lat REAL,
    lon REAL,
    width INTEGER,
    height INTEGER,
    place TEXT NOT NULL,
    kind TEXT NOT NULL,
    unit TEXT NOT NULL,
    treatment TEXT NOT NULL,
    picked INTEGER NOT NULL,
    model TEXT NOT NULL DEFAULT '',
    quality TEXT NOT NULL DEFAULT 'ok',
    model_count INTEGER,
    count INTEGER,
    insects INTEGER,
    error REAL NOT NULL DEFAULT 0,
    doubt REAL NOT NULL DEFAULT 0,
    corrected INTEGER NOT NULL DEFAULT 0,
    checked INTEGER NOT NULL DEFAULT 0,
    teaches INTEGER NOT NULL DEFAULT 0,
    deleted INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX photos_by_place ON photos (deleted, place, id);
CREATE INDEX photos_by_doubt ON photos (deleted, checked, doubt DESC, id);

CREATE TABLE pictures (photo INTEGER PRIMARY KEY REFERENCES photos, thumbnail BLOB NOT NULL, original BLOB NOT NULL);

-- JSON: the model's record, and the user's review if there is one.
CREATE TABLE finds (photo INTEGER PRIMARY KEY REFERENCES photos, record TEXT NOT NULL, review TEXT);

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    day TEXT NOT NULL,
    place TEXT NOT NULL,
    action TEXT NOT NULL,
    unit TEXT NOT NULL,
    deleted INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE places (name TEXT PRIMARY KEY, rule TEXT, threshold REAL, board_width REAL NOT NULL, board_height REAL NOT NULL);

CREATE TABLE readings (
    place TEXT NOT NULL,
    quantity TEXT NOT NULL,
    moment TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (place, quantity, moment)
) WITHOUT ROWID;

-- What `readings` come to, as JSON, so that a trend need not read them all.
CREATE TABLE climates (place TEXT PRIMARY KEY, days TEXT NOT NULL);

-- The record is the model's on the day of the draw, so that learning from the sample cannot flatter it.
CREATE TABLE audits (
    number INTEGER NOT NULL,
    photo INTEGER NOT NULL REFERENCES photos,
    record TEXT NOT NULL,
    PRIMARY KEY (number, photo)
);

CREATE TABLE models (
    id TEXT PRIMARY KEY,
    made TEXT NOT NULL,
    active INTEGER NOT NULL DEFAULT 0,
    comparison TEXT NOT NULL,
    learned_from TEXT NOT NULL,
    file BLOB NOT NULL
);
