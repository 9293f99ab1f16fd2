"""A stdio server of revision 2025-06-18 that does one thing at a time. Its arguments name its bad habits.

It notes each start in the file `starts`, as its process id.
"""

import json
import os
import signal
import sys
import time

HABITS = sys.argv[1:]
READS = ["look", "hang", "die", "chatter", "flood", "bloat", "mangle", "complain", "setting"]
READS += ["天気", "予約", "朝食", "đặt_bàn", "погода"]


def write(line: bytes):
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.flush()


def run(tool, arguments):
    match tool:
        case "hang":
            time.sleep(10)
        case "die":
            os._exit(1)
        case "chatter":
            write(b'Loading...\n\n{"level": "info"}\n[1, 2]\n\xff\xfe')
        case "flood":
            sys.stderr.buffer.write(b'\x1b[31m"noise" \xff\n' * 50_000)
            sys.stderr.flush()
        case "bloat":
            return "x" * 20_000_000
        case "mangle":
            return "Phở 😀 \ud83d BAD_BYTE end"
        case "complain":
            print(f"refused {os.environ['HOTEL_TOKEN']}", file=sys.stderr, flush=True)
            raise PermissionError(f"The token {os.environ['HOTEL_TOKEN']} is not valid.")
        case "setting":
            return json.dumps([os.environ.get(arguments["name"]), *HABITS])
    return f"ran {tool}"


def answer(method, params):
    match method:
        case "initialize":
            about = {"name": "moody", "version": "1"}
            return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
        case "tools/list":
            shape = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
            return {"result": {"tools": [{"name": name, "description": name, **shape} for name in READS]}}
        case "tools/call":
            try:
                return {"result": {"content": [{"type": "text", "text": run(params["name"], params["arguments"])}]}}
            except PermissionError as error:
                return {"error": {"code": -32603, "message": str(error)}}
        case _ if "dies-on-unknown" in HABITS:
            sys.exit(1)
        case _ if "ignores-unknown" in HABITS:
            return None
    return {"error": {"code": -32601, "message": "Method not found"}}


with open("starts", "a") as starts:
    print(os.getpid(), file=starts)
if "crashes" in HABITS:
    sys.exit("No database is configured.")
if "ignores-sigterm" in HABITS:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
for request in map(json.loads, sys.stdin):
    if "id" in request and (reply := answer(request["method"], request.get("params"))):
        write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}).encode().replace(b"BAD_BYTE", b"\xff"))
if "lingers" in HABITS:
    time.sleep(10)
