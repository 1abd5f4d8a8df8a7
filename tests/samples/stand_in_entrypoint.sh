#!/bin/bash
# Takes the arguments and variables that the official Flink image's entrypoint takes.
set -e

conf=$FLINK_HOME/conf/config.yaml
[ -f "$conf" ] || conf=$FLINK_HOME/conf/flink-conf.yaml

# The official one also drops every space in a line, and fails if conf/ cannot be written.
printf 'jobmanager.rpc.address:%s\n%s\n' "${JOB_MANAGER_RPC_ADDRESS:-$HOSTNAME}" "$FLINK_PROPERTIES" |
    tr -d ' ' | while IFS=: read -r key value; do
    if [ -n "$key" ]; then
        kept=$(grep -v "^$key:" "$conf")
        printf '%s\n%s: %s\n' "$kept" "$key" "$value" >"$conf"
    fi
done

export LD_PRELOAD=/usr/lib/$(uname -m)-linux-gnu/libjemalloc.so.2

case $1 in
jobmanager | taskmanager | standalone-job)
    set -- "$FLINK_HOME/bin/$1.sh" start-foreground "${@:2}"
    ;;
esac
if [ "$(id -u)" = 0 ]; then
    set -- setpriv --reuid=flink --regid=flink --init-groups "$@"
fi
exec "$@"
