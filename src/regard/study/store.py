"""The participants and their answers, in SQLite."""

import json
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from regard.data.words import fold
from regard.errors import RegardError

STORE_FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"rgrd")
_WAIT_S = 10
_TABLES = (
    "CREATE TABLE study (fingerprint TEXT NOT NULL, simulated INTEGER NOT NULL, unscrubbed INTEGER NOT NULL)",
    """CREATE TABLE participants (
        id INTEGER PRIMARY KEY, pseudonym TEXT NOT NULL UNIQUE, token_hash TEXT NOT NULL UNIQUE,
        external_id TEXT UNIQUE, code TEXT NOT NULL, arm INTEGER NOT NULL, turn INTEGER NOT NULL,
        step INTEGER NOT NULL DEFAULT 0, place INTEGER NOT NULL DEFAULT 0, started REAL NOT NULL, finished REAL,
        UNIQUE (arm, turn))""",
    """CREATE TABLE answers (
        participant INTEGER NOT NULL REFERENCES participants ON DELETE CASCADE, step INTEGER NOT NULL,
        place INTEGER NOT NULL, request_hash TEXT NOT NULL, saved REAL NOT NULL, record TEXT NOT NULL,
        PRIMARY KEY (participant, step))""",
    """CREATE TABLE picks (
        participant INTEGER NOT NULL REFERENCES participants ON DELETE CASCADE, place INTEGER NOT NULL,
        images TEXT NOT NULL, PRIMARY KEY (participant, place))""",
)

Record = dict[str, Any]


class Person(NamedTuple):
    id: int
    pseudonym: str
    token_hash: str
    external_id: str | None
    code: str
    arm: int
    turn: int  # their number within the arm, which decides their images
    step: int  # answers given so far
    place: int  # in their plan; it lags behind `step` when a page is tried again
    started: float
    finished: float | None


class Store:
    """One connection, used by one thread at a time. A database belongs to one bundle, and is real or simulated."""

    def __init__(self, path: Path | None, fingerprint: str, *, simulated: bool) -> None:
        self.path, self.simulated = path, simulated
        if path:
            path.touch(mode=0o600)
        self._db = sqlite3.connect(path or ":memory:", _WAIT_S, isolation_level=None, check_same_thread=False)
        try:
            self._open(fingerprint)
        except (sqlite3.DatabaseError, RegardError) as error:
            self._db.close()
            if isinstance(error, RegardError):
                raise
            raise self._failure(error) from error

    def _failure(self, error: sqlite3.Error) -> RegardError:
        if isinstance(error, sqlite3.OperationalError):  # a full disk or a lock: the database itself is sound
            return RegardError(
                f"{self.path} cannot be used now ({error}). Check the free disk space, its permissions and that no "
                "other program holds it, then run this again. Saved answers are kept."
            )
        return RegardError(f"{self.path} does not open as a study's database ({error}). Restore a backup.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if isinstance(error, sqlite3.Error):
            raise self._failure(error) from error

    def _open(self, fingerprint: str) -> None:
        # FULL syncs the log at each commit, so an acknowledged answer outlives a power cut as well as a crash.
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
            self._db.execute(f"PRAGMA {pragma}")
        self._db.execute("PRAGMA temp_store = MEMORY")  # VACUUM would otherwise copy everyone's data to a temp file
        self._db.create_function("fold", 1, lambda name: name and fold(name), deterministic=True)
        self.begin()
        if not self._one("SELECT count(*) FROM sqlite_master"):
            for statement in _TABLES:
                self._db.execute(statement)
            self._db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            self._db.execute(f"PRAGMA user_version = {STORE_FORMAT}")
            self._db.execute("INSERT INTO study VALUES (?, ?, 0)", (fingerprint, self.simulated))
        self.commit()
        if self._one("PRAGMA application_id") != _APPLICATION_ID:
            raise RegardError(f"{self.path} is not a study's database. Move it away.")
        if (found := self._one("PRAGMA user_version")) > STORE_FORMAT:
            raise RegardError(
                f"{self.path} has format {found}, and this regard reads up to {STORE_FORMAT}. Upgrade it."
            )
        if self._one("SELECT fingerprint FROM study") != fingerprint:
            raise RegardError(f"{self.path} holds answers to another version of the study. Put it back in its bundle.")
        if self._one("SELECT simulated FROM study") != self.simulated:
            raise RegardError(f"Real answers and trial runs never share a database. Give {self.path} its name back.")
        self.scrub()  # finishes a withdrawal that a crash cut short

    def close(self) -> None:
        self._db.close()

    def _one(self, query: str, *values: object) -> Any:
        row = self._db.execute(query, values).fetchone()
        return row and row[0]

    def begin(self) -> None:
        self._db.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        self._db.commit()

    def rollback(self) -> None:
        self._db.rollback()

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """All or nothing, inside a transaction or as one. Reads within it see one moment."""
        self._db.execute("SAVEPOINT atomic")
        try:
            yield
        except BaseException:
            if self._db.in_transaction:  # on a full disk SQLite has rolled everything back itself
                self._db.execute("ROLLBACK TO atomic")
                self._db.execute("RELEASE atomic")
            raise
        self._db.execute("RELEASE atomic")

    def _people(self, clause: str, *values: object) -> list[Person]:
        return [Person(*row) for row in self._db.execute(f"SELECT * FROM participants {clause}", values)]

    def people(self) -> list[Person]:
        return self._people("ORDER BY id")

    def with_token(self, token_hash: str) -> Person | None:
        return next(iter(self._people("WHERE token_hash = ?", token_hash)), None)

    def has_external_id(self, external_id: str) -> bool:
        return bool(self._people("WHERE fold(external_id) = ?", fold(external_id)))

    def named(self, name: str) -> list[Person]:
        return self._people("WHERE ? IN (pseudonym, fold(external_id), lower(code))", fold(name))

    def arm_sizes(self) -> tuple[dict[int, int], dict[int, int]]:
        """How many have started in each arm, and how many have finished."""
        rows = self._db.execute("SELECT arm, count(*), count(finished) FROM participants GROUP BY arm").fetchall()
        return {arm: started for arm, started, _ in rows}, {arm: finished for arm, _, finished in rows}

    def enroll(self, pseudonym: str, token_hash: str, external_id: str | None, arm: int) -> None:
        """Add a person, in the arm's first free turn."""
        taken = {turn for (turn,) in self._db.execute("SELECT turn FROM participants WHERE arm = ?", (arm,))}
        turn = min(set(range(len(taken) + 1)) - taken)
        self._db.execute(
            "INSERT INTO participants (pseudonym, token_hash, external_id, code, arm, turn, started) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            (pseudonym, token_hash, external_id, secrets.token_hex(5).upper(), arm, turn, time.time()),
        )

    def add_answer(self, person: Person, request_hash: str, record: Record, *, advance: bool, last: bool) -> Person:
        now = time.time()
        self._db.execute(
            "INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?)",
            (person.id, person.step, person.place, request_hash, now, json.dumps(record, separators=(",", ":"))),
        )
        person = person._replace(step=person.step + 1, place=person.place + advance, finished=now if last else None)
        self._db.execute(
            "UPDATE participants SET step = ?, place = ?, finished = ? WHERE id = ?",
            (person.step, person.place, person.finished, person.id),
        )
        return person

    def request_hash(self, person: Person, step: int) -> str | None:
        return self._one("SELECT request_hash FROM answers WHERE participant = ? AND step = ?", person.id, step)

    def records(self, person: Person, since_place: int = 0) -> list[Record]:
        query = "SELECT record FROM answers WHERE participant = ? AND place >= ? ORDER BY step"
        return [json.loads(record) for (record,) in self._db.execute(query, (person.id, since_place))]

    def activity(self, since: float) -> tuple[int, int]:
        """All answers, and the people who have given one since that time."""
        recent = self._one("SELECT count(DISTINCT participant) FROM answers WHERE saved >= ?", since)
        return self._one("SELECT total(step) FROM participants"), recent

    def pick(self, person: Person, place: int) -> tuple[str, ...] | None:
        images = self._one("SELECT images FROM picks WHERE participant = ? AND place = ?", person.id, place)
        return images and tuple(json.loads(images))

    def add_pick(self, person: Person, place: int, images: list[str]) -> None:
        """The first pick stands, should two tabs ask at once."""
        self._db.execute("INSERT OR IGNORE INTO picks VALUES (?, ?, ?)", (person.id, place, json.dumps(images)))

    def erase(self, person: Person) -> None:
        """Delete a person's rows. Commit, then `scrub`."""
        self._db.execute("DELETE FROM participants WHERE id = ?", (person.id,))
        self._db.execute("UPDATE study SET unscrubbed = unscrubbed + 1")

    def scrub(self) -> None:
        """After a deletion, rewrite the file and empty the write-ahead log, which both hold old copies of rows."""
        if not (deletions := self._one("SELECT unscrubbed FROM study")):
            return
        self._db.execute("VACUUM")
        if self._one("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise RegardError(f"Another program is reading {self.path}, so erasing is unfinished. Close it and retry.")
        self._db.execute("UPDATE study SET unscrubbed = max(0, unscrubbed - ?)", (deletions,))
