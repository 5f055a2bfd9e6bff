"""echo_await returns every byte, whatever its clients do."""

import harness
import servers


class EchoAwait(servers.DirectEcho):
    name = "echo_await"


harness.main()
