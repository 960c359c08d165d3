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
