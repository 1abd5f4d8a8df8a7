"""Scores orders with a scikit-learn model, a batch at a time."""

import scoring
from pyflink.table import EnvironmentSettings, TableEnvironment
from pyflink.table.udf import udf


def main():
    t_env = TableEnvironment.create(EnvironmentSettings.in_batch_mode())
    risk = udf(scoring.risk, result_type="DOUBLE", func_type="pandas")
    t_env.create_temporary_system_function("risk", risk)
    t_env.execute_sql("""
        CREATE TABLE orders (
            n INT, amount AS CAST(MOD(n, 100) AS DOUBLE), quantity AS MOD(n, 3) + 1
        ) WITH (
            'connector' = 'datagen', 'number-of-rows' = '3000',
            'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '3000'
        )""")
    query = "SELECT COUNT(*) FILTER (WHERE risk(amount, quantity) > 0.5), COUNT(*) FROM orders"
    with t_env.execute_sql(query).collect() as rows:
        for risky, orders in rows:
            print(f"{risky} of {orders} orders are risky")


if __name__ == "__main__":
    main()
