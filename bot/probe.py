"""The health check of the image: it prints the answer of /readyz, and fails unless that is yes.

It runs every few seconds, so it loads nothing but the standard library.
"""

import os
import sys
from http.client import HTTPConnection, HTTPException

if __name__ == "__main__":
    port = os.environ.get("INSIGHTGAP_LISTEN", "").rpartition(":")[2] or "8080"
    try:
        connection = HTTPConnection("127.0.0.1", int(port), timeout=4)
        connection.request("GET", "/readyz")
        reply = connection.getresponse()
    except (OSError, HTTPException) as error:
        sys.exit(f"Nothing answers on port {port}: {error}")
    print(reply.read().decode())
    sys.exit(reply.status != 200)
