import type { SQLInputValue, StatementSync } from "node:sqlite";
import { type Dialect, SqliteAdapter, SqliteDialect, type SqliteStatement } from "kysely";
import { openDatabase } from "./sqlite-file.ts";

const STATEMENTS_KEPT = 200;

/** Kysely on `node:sqlite`. A commit survives the death of the process, though not that of the machine. */
export function sqliteDialect(file: string): Dialect {
  const database = openDatabase(file);
  database.exec(`
    pragma journal_mode = wal; pragma synchronous = normal; pragma foreign_keys = on;
    pragma secure_delete = fast; pragma busy_timeout = 5000; pragma temp_store = memory`);
  const statements = new Map<string, SqliteStatement>();
  const prepare = (sql: string) => {
    if (statements.size > STATEMENTS_KEPT) statements.clear();
    const statement = statements.get(sql) ?? adapt(database.prepare(sql));
    statements.set(sql, statement);
    return statement;
  };
  const dialect = new SqliteDialect({
    database: {
      prepare,
      close: () => database.close(),
      get inTransaction() {
        return database.isTransaction;
      },
    },
  });
  return Object.assign(dialect, { createAdapter: () => new TransactionalAdapter() });
}

/** Kysely would otherwise migrate outside a transaction, and a kill would leave half a migration. */
class TransactionalAdapter extends SqliteAdapter {
  override get supportsTransactionalDdl() {
    return true;
  }
}

function adapt(statement: StatementSync): SqliteStatement {
  return {
    reader: statement.columns().length > 0,
    all: (values) => statement.all(...(values as SQLInputValue[])),
    run: (values) => statement.run(...(values as SQLInputValue[])),
    iterate: (values) => statement.iterate(...(values as SQLInputValue[])),
  };
}
