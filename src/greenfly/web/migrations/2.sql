-- Format 2: kinds, and lessons.

-- JSON: a count for each label that was looked for. NULL for a count by eye, and for a photo that has no count.
ALTER TABLE photos ADD COLUMN by_label TEXT;

-- JSON: a photo's marks as they were when they were kept for a place. They are taught in the order of their ids.
CREATE TABLE examples (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    place TEXT NOT NULL,
    photo INTEGER NOT NULL REFERENCES photos,
    marks TEXT NOT NULL,
    UNIQUE (place, photo)
);

-- What examples come to on one model, so that they need not be taught at every start. The key is a digest of both.
CREATE TABLE lessons (place TEXT NOT NULL, key TEXT NOT NULL, model TEXT NOT NULL, file BLOB NOT NULL, PRIMARY KEY (key, place));

-- A logger's file, whose readings can be taken out again. `notes` is JSON.
CREATE TABLE loggers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    place TEXT NOT NULL,
    name TEXT NOT NULL,
    first TEXT NOT NULL,
    last TEXT NOT NULL,
    notes TEXT NOT NULL DEFAULT '[]',
    deleted INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE logged (
    logger INTEGER NOT NULL REFERENCES loggers,
    quantity TEXT NOT NULL,
    moment TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (logger, quantity, moment)
) WITHOUT ROWID;
INSERT INTO loggers (place, name, first, last)
SELECT place, 'Earlier readings', min(moment), max(moment) FROM readings GROUP BY place;
INSERT INTO logged SELECT id, quantity, moment, value FROM readings JOIN loggers USING (place);
DROP TABLE readings;

-- To find the worst photo of a visit.
CREATE INDEX photos_by_visit ON photos (place, day) WHERE digest IS NOT NULL;

-- `plots` is JSON: for each place its treatment, or '' to go by the tags of its counts. NULL days are open.
CREATE TABLE trials (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    control TEXT NOT NULL,
    treated TEXT,
    first TEXT,
    last TEXT,
    plots TEXT NOT NULL,
    deleted INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 1
);

-- What a threshold of the user's own is for. Until now it was for the kind of unit that its place had counted most.
ALTER TABLE places ADD COLUMN threshold_unit TEXT;
UPDATE places SET threshold_unit = coalesce((
    SELECT kind FROM photos WHERE deleted = 0 AND place = places.name AND kind NOT IN ('', 'board')
    GROUP BY kind ORDER BY count(*) DESC
), 'leaf') WHERE threshold IS NOT NULL;

-- A photo's scale, from a scanner or from the user.
ALTER TABLE photos ADD COLUMN px_per_mm REAL;

-- The writes that came with a key, and their answers. `body` is JSON; that of a photo is read anew from `photo`.
CREATE TABLE answers (key TEXT PRIMARY KEY, status INTEGER NOT NULL, body TEXT NOT NULL, photo INTEGER) WITHOUT ROWID;

-- What an audit was drawn from: one place, or all if NULL. `left_out` is JSON, a number of photos for each reason.
-- `counts` is JSON too: the model's and the user's for each photo, as they were when it was finished.
CREATE TABLE draws (
    number INTEGER PRIMARY KEY,
    place TEXT,
    model TEXT,
    drawn TEXT,
    pool INTEGER,
    size INTEGER,
    left_out TEXT NOT NULL DEFAULT '{}',
    finished TEXT,
    counts TEXT NOT NULL DEFAULT '[]'
);
INSERT INTO draws (number, model, size) SELECT number, json_extract(record, '$.model'), count(*) FROM audits GROUP BY number;

-- The range around `count`, and the level and number of clusters, all after a person's corrections.
ALTER TABLE photos ADD COLUMN count_low REAL;
ALTER TABLE photos ADD COLUMN count_high REAL;
ALTER TABLE photos ADD COLUMN level TEXT;
ALTER TABLE photos ADD COLUMN clusters INTEGER;

-- It has a row from when photos are erased until the file is rid of their remains.
CREATE TABLE unswept (photos INTEGER NOT NULL);

-- A stamp for each place and day, which changes with any of its records. Trends read again only what has changed.
CREATE INDEX photos_by_day ON photos (place, day);
CREATE TABLE stamps (place TEXT NOT NULL, day TEXT NOT NULL, stamp INTEGER NOT NULL, PRIMARY KEY (place, day)) WITHOUT ROWID;
INSERT INTO stamps SELECT place, day, random() FROM photos GROUP BY place, day;
CREATE TRIGGER stamp_insert AFTER INSERT ON photos BEGIN
    DELETE FROM stamps WHERE place = new.place AND day = new.day;
    INSERT INTO stamps VALUES (new.place, new.day, random());
END;
CREATE TRIGGER stamp_update AFTER UPDATE ON photos BEGIN
    DELETE FROM stamps WHERE place = old.place AND day = old.day;
    INSERT INTO stamps SELECT place, day, random() FROM photos WHERE place = old.place AND day = old.day LIMIT 1;
    DELETE FROM stamps WHERE place = new.place AND day = new.day;
    INSERT INTO stamps VALUES (new.place, new.day, random());
END;
CREATE TRIGGER stamp_delete AFTER DELETE ON photos BEGIN
    DELETE FROM stamps WHERE place = old.place AND day = old.day;
    INSERT INTO stamps SELECT place, day, random() FROM photos WHERE place = old.place AND day = old.day LIMIT 1;
END;
