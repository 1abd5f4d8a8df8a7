"""Masks personal data in log lines with a helper package, and counts the messages that remain."""

import logclean
from pyflink.table import EnvironmentSettings, TableEnvironment
from pyflink.table.udf import udf


def main():
    t_env = TableEnvironment.create(EnvironmentSettings.in_batch_mode())
    clean = udf(logclean.clean, result_type="STRING", func_type="pandas")
    t_env.create_temporary_system_function("clean", clean)
    t_env.execute_sql("""
        CREATE TABLE logs (
            n INT,
            line AS CASE MOD(n, 4)
                WHEN 0 THEN '  ERROR   no mailbox for user' || CAST(n AS STRING) || '@example.com'
                WHEN 1 THEN CAST(NULL AS STRING)
                ELSE 'INFO login from  192.0.2.' || CAST(n AS STRING) END
        ) WITH (
            'connector' = 'datagen', 'number-of-rows' = '200',
            'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '200'
        )""")
    query = """
        SELECT message, COUNT(*) FROM (SELECT clean(line) AS message FROM logs)
        WHERE message IS NOT NULL GROUP BY message ORDER BY message"""
    with t_env.execute_sql(query).collect() as rows:
        for message, count in rows:
            print(f"{count} x {message}")


if __name__ == "__main__":
    main()
