"""A small job with one mistake: faulty_job.py MISTAKE [KEY=VALUE]..., with Flink's settings."""

import os
import sys
import threading

from pyflink.table import DataTypes, EnvironmentSettings, TableEnvironment
from pyflink.table.udf import udf

LOCK = threading.Lock()


def none(values):
    return values


def short_result(values):
    return values.groupby(values % 2).sum()


def list_result(values):
    return list(values)


def text_result(values):
    return values.astype(str) + " items"


def divides_by_zero(values):
    return values.map(lambda value: 100 // (int(value) - 3))


def imports_absent_module(values):
    import order_rules

    return order_rules.apply(values)


def imports_absent_name(values):
    from pandas import Panel4D

    return Panel4D(values)


def captures_lock(values):
    with LOCK:
        return values


def starts_flink(values):
    TableEnvironment.create(EnvironmentSettings.in_batch_mode())


def exhausts_memory(values):
    import resource

    import numpy

    resource.setrlimit(resource.RLIMIT_AS, (64 << 30, 64 << 30))
    return numpy.ones((len(values), 1 << 34))


def is_killed(values):
    os.kill(os.getpid(), 9)  # As the kernel does to a worker over its memory limit.


def fills_disk(values):
    with open("/dev/full", "wb", buffering=0) as file:
        file.write(b"x")


def leaks_files(values):
    import resource

    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    return [open(os.devnull) for _ in range(256)]


def lacks_time_zones(values):
    import zoneinfo

    zoneinfo.reset_tzpath([])
    sys.modules["tzdata"] = None
    return zoneinfo.ZoneInfo("Asia/Kolkata")


def lacks_certificates(values):
    import socket
    import ssl
    import subprocess
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        pem = os.path.join(folder, "server.pem")
        request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
        subprocess.run([*request.split(), "-keyout", pem, "-out", pem], capture_output=True)
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.load_cert_chain(pem)
    ours, theirs = socket.socketpair()
    threading.Thread(target=server.wrap_socket, args=(theirs, True), daemon=True).start()
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(ours, server_hostname="localhost")


QUERIES = {
    "literal_argument": ("BIGINT", "SELECT f(CAST(1 AS BIGINT)) FROM numbers"),
    "year_9999": (
        "TIMESTAMP",
        "SELECT f(TIMESTAMPADD(SECOND, CAST(n AS INT), TIMESTAMP '9999-12-31 00:00:00.000'))"
        " FROM numbers",
    ),
    "map_column": ("MAP", "SELECT f(MAP[CAST(n AS STRING), n]) FROM numbers"),
    "huge_rows": ("STRING", "SELECT f(REPEAT(CAST(n AS STRING), 900000000)) FROM numbers"),
}


def main(mistake, *settings):
    env = TableEnvironment.create(EnvironmentSettings.in_batch_mode())
    config = env.get_config().get_configuration()
    for setting in ("parallelism.default=1", *settings):
        config.set_string(*setting.split("=", 1))
    connector = "kafka" if mistake == "absent_connector" else "datagen"
    env.execute_sql(
        f"CREATE TABLE numbers (n BIGINT) WITH ('connector' = '{connector}',"
        " 'number-of-rows' = '8', 'fields.n.kind' = 'sequence',"
        " 'fields.n.start' = '1', 'fields.n.end' = '8')"
    )
    kind, query = QUERIES.get(mistake, ("BIGINT", "SELECT f(n) FROM numbers"))
    arguments = {"TIMESTAMP": [3], "MAP": [DataTypes.STRING(), DataTypes.BIGINT()]}.get(kind, [])
    result_type = getattr(DataTypes, kind)(*arguments)
    function = udf(globals().get(mistake, none), result_type=result_type, func_type="pandas")
    env.create_temporary_system_function("f", function)
    with env.execute_sql(query).collect() as rows:
        print(len(list(rows)), "rows")


if __name__ == "__main__":
    main(*sys.argv[1:])
