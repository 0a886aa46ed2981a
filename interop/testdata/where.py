"""Writes a table of many types, and prints random conditions with the rows that DuckDB selects."""

import datetime as dt
import json
import random
import sys
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

path, seed, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
r = random.Random(seed)
ROWS = 80

floats = [0.0, -0.0, 0.1, 0.8, 1.0, -2.5, 16777216.0, 1e30, float("nan"), float("inf"), float("-inf")]
texts = ["", "a", "A", "ab", "a%", "a_b", "it's", "é", "猫 b", "a\nb", "a.b", "a\\"]
days = [dt.date(1969, 12, 31), dt.date(1970, 1, 1), dt.date(2024, 2, 29), dt.date(2024, 3, 1)]
moments = [dt.datetime(1969, 12, 31, 23, 59, 59, 500000), dt.datetime(2024, 2, 29), dt.datetime(2024, 2, 29, 12, 30), dt.datetime(2024, 3, 1, 0, 0, 0, 1000)]
columns = {
    "i8": (pa.int8(), [-128, -1, 0, 1, 127]),
    "i64": (pa.int64(), [-(2**63), -1, 0, 1, 16777217, 2**53 + 1, 2**63 - 1]),
    "u32": (pa.uint32(), [0, 1, 2**31, 2**32 - 1]),
    "u64": (pa.uint64(), [0, 1, 2**63, 2**64 - 1]),
    "f32": (pa.float32(), floats),
    "f64": (pa.float64(), floats),
    "small": (pa.decimal128(6, 2), [Decimal(x) for x in ("-2.5", "0", "0.1", "0.8", "1", "9999.99")]),
    "wide": (pa.decimal128(30, 4), [Decimal(x) for x in ("-2.5", "0.0001", "0.8", "1", "18446744073709551615", "-99999999999999999999.5")]),
    "s": (pa.string(), texts),
    "s2": (pa.string(), texts),
    "flag": (pa.bool_(), [True, False]),
    "d": (pa.date32(), days),
    "ms": (pa.timestamp("ms"), moments),
    "ns": (pa.timestamp("ns"), moments),
    "utc": (pa.timestamp("us", "UTC"), moments),
    "clock": (pa.time64("us"), [m.time() for m in moments]),
}
table = {name: pa.array([r.choice(values + [None]) for _ in range(ROWS)], kind) for name, (kind, values) in columns.items()}
table["g"] = pa.array([r.choice([None, {"n": None}, {"n": 1}, {"n": 0}]) for _ in range(ROWS)])
pq.write_table(pa.table(table | {"name": [str(i) for i in range(ROWS)], "data": [b"x"] * ROWS}), path, row_group_size=30)


def quoted(value):
    return "'" + str(value).replace("'", "''") + "'"


numbers = "0 1 -1 127 128 0.1 .8 0.80 -2.5 0.0001 1e0 1e-1 8e-1 16777217 2147483648 4294967295 9007199254740993 9223372036854775807 18446744073709551615 '1'".split()
times = [quoted(x) for x in days + moments] + ["DATE " + quoted(x) for x in days] + ["TIMESTAMP " + quoted(x) for x in moments]
# Each family has its columns, and the values that they can be compared with.
families = [
    (["i8", "i64", "u32", "u64", "small", "wide", "g.n", "I8"], numbers),
    (["i8", "u32", "small", "f32", "f64"], numbers),
    (["f32", "f64"], numbers + ["'nan'", "'inf'", "'-inf'", "'0.8'"]),
    (["s", '"s2"'], [quoted(x) for x in texts]),
    (["flag"], ["true", "FALSE", "'true'"]),
    (["d", "ms", "ns"], times),
    (["utc"], times + ["'2024-02-29 14:30:00+02:00'", "'2024-02-29T12:30:00Z'"]),
    (["clock"], [quoted(m.time()) for m in moments]),
]


def predicate():
    names, values = r.choice(families)
    subject, negation = r.choice(names), r.choice(["", "not "])

    def other():
        return "NULL" if r.random() < 0.05 else r.choice(names if r.random() < 0.2 else values)

    match r.randrange(8):
        case 0:
            return f"{r.choice([subject, subject, 'g'])} IS {negation}NULL"
        case 1:
            return f"{subject} {negation}IN ({', '.join(other() for _ in range(r.randint(1, 4)))})"
        case 2:
            return f"{subject} {negation}between {other()} and {other()}"
        case 3:
            pattern = quoted("".join(r.choices(["%", "%", "_", "a", "b", ".", "猫", "!%", "!_", "\\"], k=r.randrange(4))))
            return r.choice([f"s {negation}LIKE {pattern}", f"s {negation}LIKE {pattern} ESCAPE '!'", negation + "flag"])
    return r.choice([" = ", "==", " <> ", " != ", " < ", " <= ", " > ", " >= "]).join(r.sample([subject, f" {other()} "], 2))


def condition(depth):
    if depth == 0:
        return predicate()
    return r.choice(["{} AND {}", "{} or {}", "({} OR {})", "NOT ({} and {})", "not {} or {}"]).format(condition(depth - 1), condition(depth - 1))


db = duckdb.connect(config={"autoinstall_known_extensions": False})
db.sql("SET TimeZone = 'UTC'")
db.read_parquet(path).create("t")
cases = {}
while len(cases) < count:
    text = condition(r.choice([0, 0, 0, 1, 2]))
    try:
        cases[text] = [name for name, keep in db.sql(f"SELECT name, ({text}) FROM t").fetchall() if keep]
    except (duckdb.ConversionException, duckdb.BinderException):
        pass  # such as a number that overflows the type that DuckDB picked
print(json.dumps(cases))
