"""Derives features of each order in a pandas UDF, and sums them up for each user."""

import pandas
from pyflink.table import EnvironmentSettings, TableEnvironment
from pyflink.table.udf import udf

LARGE_ORDER = 100


@udf(result_type="ROW<total DOUBLE, is_large BOOLEAN>", func_type="pandas")
def features(amount, quantity):
    total = amount * quantity
    # Flink fills the ROW by position, whatever the columns are called.
    return pandas.DataFrame({"total": total, "is_large": total >= LARGE_ORDER})


def main():
    t_env = TableEnvironment.create(EnvironmentSettings.in_batch_mode())
    t_env.create_temporary_system_function("features", features)
    t_env.execute_sql("""
        CREATE TABLE orders (
            order_id INT,
            user_id AS MOD(order_id, 4),
            amount AS CAST(MOD(order_id, 100) AS DOUBLE) + 0.5,
            quantity AS MOD(order_id, 3) + 1
        ) WITH (
            'connector' = 'datagen', 'number-of-rows' = '1000',
            'fields.order_id.kind' = 'sequence',
            'fields.order_id.start' = '0', 'fields.order_id.end' = '999'
        )""")
    query = """
        SELECT user_id, COUNT(*), SUM(o.f.total), COUNT(*) FILTER (WHERE o.f.is_large)
        FROM (SELECT user_id, features(amount, quantity) AS f FROM orders) AS o
        GROUP BY user_id ORDER BY user_id"""
    with t_env.execute_sql(query).collect() as rows:
        for user, orders, total, large in rows:
            print(f"user {user}: {orders} orders, {total:.2f} in total, {large} large")


if __name__ == "__main__":
    main()
