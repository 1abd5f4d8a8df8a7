"""Keeps one JVM, launched by PyFlink itself, and opens a new py4j gateway in it on request.

Each line on standard input is answered with the port of a gateway that no client has used.
"""

import sys
from typing import Any

PORT_MARK = "FLINKENV-PORT "


def open_gateway(jvm: Any) -> Any:
    builder = jvm.org.apache.flink.api.python.shaded.py4j.GatewayServer.GatewayServerBuilder()
    server = builder.entryPoint(jvm.java.util.concurrent.ConcurrentHashMap()).javaPort(0).build()
    server.start(True)
    # Older clients register their callbacks with whichever server this static field names.
    utilities = jvm.java.lang.Class.forName("org.apache.flink.client.python.PythonEnvUtils")
    field = utilities.getDeclaredField("gatewayServer")
    field.setAccessible(True)
    field.set(None, server)
    return server


def main() -> None:
    from pyflink.java_gateway import get_gateway

    jvm, server = get_gateway().jvm, None
    for _ in sys.stdin:
        if server is not None:
            server.shutdown()
            jvm.System.gc()  # Only this frees the last job's direct buffers and class loaders.
        server = open_gateway(jvm)
        print(PORT_MARK + str(server.getListeningPort()), flush=True)


if __name__ == "__main__":
    main()
