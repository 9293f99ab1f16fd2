"""The two SQL stores, reached behind the server's back. `query` gives one line a row, with `|` between columns."""

import sqlite3
from contextlib import closing


class SqliteDatabase:
    def __init__(self, file):
        self.file = file
        self.env = {"DATABASE_URL": f"sqlite://{file}"}

    def query(self, sql):
        with closing(sqlite3.connect(self.file, isolation_level=None)) as connection:
            return ["|".join(map(str, row)) for row in connection.execute(sql)]

    def beside(self, suffix):
        return self.file.with_name(self.file.name + suffix)


class PostgresDatabase:
    def __init__(self, server):
        self._server = server
        self.url = server.new_database()
        self.env = {"DATABASE_URL": self.url}

    def query(self, sql):
        return self._server.query(self.url, sql)
