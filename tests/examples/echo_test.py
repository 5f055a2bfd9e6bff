"""echo returns every byte, whatever its clients do."""

import harness
import servers


class Echo(servers.DirectEcho):
    name = "echo"


harness.main()
