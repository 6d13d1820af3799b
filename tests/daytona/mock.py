#!/usr/bin/env python3
"""A stand-in for Daytona's v2 API and toolbox: mock.py DIR [ADDRESS].

Prints its URL and serves until stdin closes. A sandbox is the directory
DIR/sandboxes/ID; its commands run on this host without isolation. Requests go
to DIR/requests.jsonl. A file in DIR/script/ turns on the fault it names: see
the calls of `scripted`.
"""

import base64, codecs, json, mmap, os, re, shutil, signal, subprocess, sys, tempfile, threading, time, uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

ROOT = Path(sys.argv[1]).resolve()
BRIEFLY = 0.3  # Seconds spent booting or deleting.
LOCK = threading.RLock()
SANDBOXES, KEYS = {}, {}


class Refusal(Exception):
    def __init__(self, status, code, source="DAYTONA_API", **extra):
        self.reply = status, {"code": code, "message": code.lower().replace("_", " "), "source": source, **extra}


def scripted(name):
    return (ROOT / "script" / name).exists()


def stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def spawn(target, *args):
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread


class Process:
    def __init__(self, sandbox, body):
        if ("argv" in body) == ("shellCommand" in body):
            raise Refusal(400, "BAD_REQUEST", "DAYTONA_DAEMON")
        argv = body.get("argv") or [body.get("shell") or shutil.which("bash") or "sh", "-c", body["shellCommand"]]
        cwd = str(sandbox.home / body.get("cwd", ""))
        env = {"PATH": os.environ["PATH"], "HOME": str(sandbox.home), **sandbox.env, **body.get("env", {})}
        try:
            self.child = subprocess.Popen(argv, cwd=cwd, env={**env, "MOCK_SANDBOX": sandbox.id}, start_new_session=True,
                                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        except OSError as error:
            raise Refusal(400, "PROCESS_START_FAILED", "DAYTONA_DAEMON", message=str(error))
        self.frames, self.result, self.done = [], {}, threading.Event()
        self.fields = {"kind": "exec", "keepLogs": "on_exit_ttl", "stdin": "closed", **body, "cwd": cwd,
                       "id": uuid.uuid4().hex, "createdAt": stamp(time.time()), "truncatedHead": False}
        self.fields.pop("env", None)
        spawn(self.supervise, body.get("timeoutMs", 0) / 1000 or None)

    def collect(self, channel):
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with getattr(self.child, channel) as pipe:
            while data := pipe.read1(65536):
                encoded = {"text": decoder.decode(data), "base64": base64.b64encode(data).decode()}
                self.frames.append((channel, int(time.time() * 1000), encoded))

    def supervise(self, timeout):
        readers = [spawn(self.collect, channel) for channel in ("stdout", "stderr")]
        try:
            reason = "exited" if self.child.wait(timeout) >= 0 else "signaled"
        except subprocess.TimeoutExpired:
            os.killpg(self.child.pid, signal.SIGKILL)
            reason = "timed_out"
        code = self.child.wait()
        for reader in readers:
            reader.join(1)  # A background child may hold the pipe open.
        self.result = {"reason": reason, **({"exitCode": code} if code >= 0 else {"signal": signal.Signals(-code).name})}
        self.done.set()

    def record(self):
        return {**self.fields, **({"state": "terminal", **self.result} if self.done.is_set() else {"state": "running"})}

    def logs(self, cursor, encoding):
        done, start = self.done.is_set(), int(cursor or 0)
        frames = [{"channel": channel, "timestamp": at, "data": data[encoding], "cursor": str(n)}
                  for n, (channel, at, data) in enumerate(self.frames[start:start + 8], start + 1)]
        end = start + len(frames)
        return {"frames": frames, "nextCursor": str(end), "truncatedHead": False, "eof": done and end == len(self.frames)}


class Sandbox:
    def __init__(self, body):
        region = body.get("region_id", "us")
        self.id = f"sbx_{uuid.uuid4().hex}-{region}"
        self.home = ROOT / "sandboxes" / self.id
        self.home.mkdir()
        self.env, self.hidden = body.get("env", {}), scripted("lag-search")
        self.tokens, self.processes, self.expiry = {}, {}, float("inf")
        self.policy = {"wake_on_request": False}
        self.fields = {"id": self.id, "name": body.get("name", f"sandbox-{self.id[4:12]}"), "class": "linux",
                       "region_id": region, "labels": body.get("labels", {}), "cpu": body.get("cpu", 1),
                       "cores_max": body.get("cores_max", 16), "memory_mib": body.get("memory_mib", 1024),
                       "disk_mib": body.get("disk_mib", 3072), "port_map": [], "created_at": stamp(time.time()),
                       "persistent": body.get("persistent", False), "lifecycle_policy": self.policy}
        self.set_policy(body.get("lifecycle_policy", {}))
        self.enter("pending")

    def enter(self, status):
        self.status, self.since = status, time.time()

    def set_policy(self, change):
        self.policy.update(change)
        if change.get("idle_expiry_seconds") == -1:
            self.policy.update(idle_expiry_seconds=None, on_idle_timeout=None)
        if "timeout_seconds" in change:
            self.expiry = time.time() + change["timeout_seconds"]
            self.policy["timeout_at"] = stamp(self.expiry)

    def mint(self, seconds=3600):
        token = uuid.uuid4().hex
        self.tokens[f"Bearer {token}"] = expiry = time.time() + seconds
        return token, stamp(expiry)

    def delete(self):
        if self.status not in ("deleting", "deleted"):
            self.enter("deleting")

    def kill(self):
        # Repeats, because a process can fork while /proc is being read.
        found = True
        while found:
            found = False
            for entry in Path("/proc").glob("[0-9]*"):
                with suppress(OSError):
                    marked = f"MOCK_SANDBOX={self.id}".encode() in (entry / "environ").read_bytes().split(b"\0")
                    if marked or (entry / "cwd").readlink().is_relative_to(self.home):
                        os.kill(int(entry.name), signal.SIGKILL)
                        found = True

    def advance(self):
        settled = time.time() - self.since > BRIEFLY
        self.hidden = self.hidden and scripted("lag-search")
        if self.status in ("pending", "running") and scripted("lose-sandboxes"):
            self.kill()
            self.enter("lost")
        elif self.status == "pending" and settled:
            self.enter("running")
            self.set_policy(dict(self.policy))  # Starting restarts the lifetime.
        elif self.status == "running" and (time.time() > self.expiry or scripted("expire")):
            self.enter("paused" if self.policy.get("on_timeout") == "pause" else "deleting")
            (ROOT / "expired").touch()
        elif self.status == "deleting" and settled and not scripted("slow-delete"):
            self.kill()
            shutil.rmtree(self.home, ignore_errors=True)
            self.enter("deleted")


def advance():
    with LOCK:
        for sandbox in SANDBOXES.values():
            sandbox.advance()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def copy(self, size):
        while size:
            if not (data := self.rfile.read(min(size, 1 << 20))):
                raise ConnectionError
            size -= self.raw.write(data)

    def receive(self):
        if self.headers.get("transfer-encoding", "").lower() == "chunked":
            while size := int(self.rfile.readline().split(b";")[0] or 0, 16):
                self.copy(size)
                self.rfile.readline()
            if not self.rfile.readline():
                raise ConnectionError
        else:
            self.copy(int(self.headers.get("content-length", 0)))
        self.raw.seek(0)
        with suppress(ValueError):
            return json.load(self.raw) if self.headers.get_content_type() == "application/json" else None

    def serve(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query, keep_blank_values=True))
        with tempfile.TemporaryFile(dir=ROOT) as self.raw:
            body = self.receive()
            headers = {k.lower(): v for k, v in self.headers.items() if k.lower() != "authorization"}
            with LOCK, open(ROOT / "requests.jsonl", "a") as log:
                print(json.dumps({"time": time.time(), "method": self.command, "path": url.path,
                                  "query": self.query, "headers": headers, "json": body}), file=log)
            advance()
            route = [self.command, *url.path.split("/")[1:]]
            try:
                reply = (self.toolbox if route[1] == "toolbox" else self.api)(route, body or {})
            except Refusal as refusal:
                reply = refusal.reply
            except (KeyError, ValueError, TypeError) as error:
                reply = Refusal(400, "BAD_REQUEST", message=repr(error)).reply
        if reply:
            data = json.dumps(reply[1]).encode()
            self.begin(reply[0], "application/json", len(data))
            self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def begin(self, status, kind, length):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", length)
        self.end_headers()

    def view(self, sandbox):
        return {**sandbox.fields, "status": sandbox.status, "toolbox_proxy_url": f"http://{self.headers['host']}/toolbox"}

    def api(self, route, body):
        if self.headers["authorization"] != "Bearer test-key":
            raise Refusal(401, "UNAUTHORIZED")
        if scripted("rate-limit"):
            raise Refusal(429, "RATE_LIMITED", retry_after_seconds=1)
        if route in (["POST", "sandboxes"], ["POST", "sandboxes", "from-snapshot"]):
            return self.create(route, body)
        with LOCK:
            match route:
                case ["GET", "sandboxes", "search"]:
                    labels, start = json.loads(self.query.get("labels", "{}")), int(self.query.get("cursor", 0))
                    hits = [s for s in reversed(SANDBOXES.values()) if labels.items() <= s.fields["labels"].items()
                            and not s.hidden and s.status in self.query.get("status", s.status).split(",")]
                    end = start + min(2, int(self.query.get("limit", 2)))
                    page = [{**self.view(s), "cursor": str(n)} for n, s in enumerate(hits[start:end], start + 1)]
                    return 200, {"sandboxes": page, "total": len(hits), "total_relation": "eq",
                                 "next_cursor": str(end) if end < len(hits) else None}
                case ["GET", "sandboxes", "batch-wait"]:  # How the SDK waits without a websocket.
                    ids = self.query["ids"].split(",")
                    return 200, {"sandboxes": [self.view(SANDBOXES[i]) for i in ids if i in SANDBOXES]}
                case [method, "sandboxes", name, *rest] if name in SANDBOXES:
                    return self.operate(SANDBOXES[name], [method, *rest], body)
        raise Refusal(404, "NOT_FOUND")

    def create(self, route, body):
        if scripted("limit-exceeded"):
            raise Refusal(429, "LIMIT_EXCEEDED", limit="max_concurrent_sandboxes", current=1, max=1)
        if scripted("no-placement"):
            raise Refusal(503, "PLACEMENT_UNAVAILABLE")
        if not (key := self.headers["idempotency-key"] or body.get("idempotency_key")):
            raise Refusal(400, "IDEMPOTENCY_KEY_REQUIRED")
        with LOCK:
            request, sandbox = KEYS.get(key, (None, None))
            token = expiry = None  # A replay carries no token.
            if not sandbox or sandbox.status in ("deleting", "deleted"):
                sandbox = Sandbox(body)
                SANDBOXES[sandbox.id], KEYS[key] = sandbox, ((route, body), sandbox)
                token, expiry = sandbox.mint()
            elif request != (route, body):
                raise Refusal(409, "IDEMPOTENCY_KEY_REUSED")
            view, lose = self.view(sandbox), scripted("lose-reply")
        while scripted("hang"):
            time.sleep(0.05)
        if lose:
            self.close_connection = True
            return None
        reply = {k: view[k] for k in ("id", "name", "region_id", "status", "toolbox_proxy_url", "lifecycle_policy")}
        return 202, {**reply, "wait_cap_seconds": 0, "access_token": token, "access_token_expires_at": expiry}

    def operate(self, sandbox, route, body):
        match route:
            case ["GET"]:
                return 200, self.view(sandbox)
            case ["DELETE"]:
                sandbox.delete()
                return 202, {"id": sandbox.id, "status": sandbox.status}
            case ["PATCH", "lifecycle-policy"]:
                if sandbox.status in ("deleting", "deleted"):
                    raise Refusal(409, "CONFLICT")
                if body.get("on_timeout") == "pause" and not sandbox.fields["persistent"]:
                    raise Refusal(400, "BAD_REQUEST")
                sandbox.set_policy(body)
                return 200, {"id": sandbox.id, "lifecycle_policy": sandbox.policy}
            case ["POST", "resume"]:
                if sandbox.status != "paused":
                    raise Refusal(409, "CONFLICT")
                sandbox.enter("pending")
                return 202, {"id": sandbox.id, "status": sandbox.status}
            case ["POST", "access-token"]:
                token, expiry = sandbox.mint(body.get("ttl_seconds", 3600))
                return 200, {"access_token": token, "expires_at": expiry, "token_type": "Bearer",
                             "operations": body.get("operations", ["toolbox"])}
        raise Refusal(404, "NOT_FOUND")

    def toolbox(self, route, body):
        method, _, name, *rest = route
        with LOCK:  # So that no process starts after its sandbox was killed.
            if not (sandbox := SANDBOXES.get(name)) or sandbox.status == "deleted":
                raise Refusal(404, "NOT_FOUND", "DAYTONA_PROXY")
            if sandbox.tokens.get(self.headers["authorization"], 0) < time.time():
                raise Refusal(401, "UNAUTHORIZED", "DAYTONA_PROXY")
            if sandbox.status != "running":
                raise Refusal(409, "SANDBOX_NOT_RUNNING", "DAYTONA_PROXY")
            if [method, *rest] == ["POST", "processes"]:
                process = Process(sandbox, body)
                sandbox.processes[process.fields["id"]] = process
        match [method, *rest]:
            case ["POST", "processes"]:
                process.done.wait(int(self.query.get("waitMs", 0)) / 1000)
                record = process.record()
                return 201, record | ({"logs": process.logs(0, self.query["logs"])} if "logs" in self.query else {})
            case ["GET", "processes", key, *_] if key not in sandbox.processes:
                raise Refusal(404, "PROCESS_NOT_FOUND", "DAYTONA_DAEMON")
            case ["GET", "processes", key]:
                return 200, sandbox.processes[key].record()
            case ["GET", "processes", key, "wait"]:
                done = sandbox.processes[key].done.wait(int(self.query.get("timeoutMs", 60000)) / 1000 or None)
                return 200, sandbox.processes[key].result if done else {"reason": "timed_out"}
            case ["GET", "processes", key, "logs"]:
                return 200, sandbox.processes[key].logs(self.query.get("cursor"), self.query.get("encoding", "text"))
            case ["POST", "files", "upload"] | ["GET", "files", "download"]:
                try:
                    return (self.upload if method == "POST" else self.download)(sandbox.home / self.query["path"])
                except FileNotFoundError:
                    raise Refusal(404, "FILE_NOT_FOUND", "DAYTONA_DAEMON")
                except (IsADirectoryError, NotADirectoryError):
                    raise Refusal(400, "INVALID_FILE_PATH", "DAYTONA_DAEMON")
                except PermissionError:
                    raise Refusal(403, "FILE_ACCESS_DENIED", "DAYTONA_DAEMON")
        raise Refusal(404, "NOT_FOUND", "DAYTONA_DAEMON")

    def upload(self, path):
        boundary = f"--{self.headers.get_boundary()}".encode()
        with mmap.mmap(self.raw.fileno(), 0) as form:
            start, end = form.find(b"\r\n\r\n") + 4, form.rfind(b"\r\n" + boundary + b"--")
            if end < start or not re.match(re.escape(boundary) + rb'\r\n.*; name="file"', form[:start], re.S):
                raise ValueError("not a multipart form with a part named file")
            # Parents are not created: nothing says that the service does.
            with open(path, "wb") as file:
                for offset in range(start, end, 1 << 20):
                    file.write(form[offset:min(end, offset + (1 << 20))])
        self.begin(200, "text/plain", 0)

    def download(self, path):
        if scripted("fail-download"):
            raise Refusal(500, "FILE_READ_FAILED", "DAYTONA_DAEMON")
        with open(path, "rb") as file:
            self.begin(200, "application/octet-stream", os.fstat(file.fileno()).st_size)
            shutil.copyfileobj(file, self.wfile)


def tick():
    while True:
        time.sleep(0.05)
        advance()


if __name__ == "__main__":
    for directory in ("sandboxes", "script"):
        (ROOT / directory).mkdir(parents=True, exist_ok=True)
    (ROOT / "requests.jsonl").touch()
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer((sys.argv[2] if len(sys.argv) > 2 else "127.0.0.1", 0), Handler)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    spawn(server.serve_forever)
    spawn(tick)
    try:
        print("http://%s:%d" % server.server_address, flush=True)
        sys.stdin.read()
    finally:
        LOCK.acquire()  # Never released, so nothing more starts.
        for each in SANDBOXES.values():
            each.kill()
