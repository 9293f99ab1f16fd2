"""A stdio server, named by its argument. The one named `old` answers only once the file `go` exists."""

import json
import os
import sys
import time
from pathlib import Path

NAME = sys.argv[1]
LOOK = {"name": "look", "description": "Looks.", "inputSchema": {"type": "object"}}


def answer(method):
    match method:
        case "initialize":
            about = {"name": NAME, "version": "1"}
            return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
        case "ping":
            return {"result": {}}
        case "tools/list":
            return {"result": {"tools": [LOOK | {"annotations": {"readOnlyHint": True}}]}}
        case "tools/call":
            Path(f"{NAME}.called").touch()
            while NAME == "old" and not Path("go").exists():
                time.sleep(0.02)
            return {"result": {"content": [{"type": "text", "text": f"{NAME} looked"}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


Path(f"{NAME}.pid").write_text(str(os.getpid()))
for line in sys.stdin:
    if "id" in (rpc := json.loads(line)):
        print(json.dumps({"jsonrpc": "2.0", "id": rpc["id"], **answer(rpc["method"])}), flush=True)
