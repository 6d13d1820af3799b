#!/usr/bin/env python3
"""Holds a client and the mock to Daytona's own SDK: sdk_check.py URL REQUESTS_JSONL.

Checks the logged requests against the SDK's generated models, then drives the
mock at URL through the SDK. Needs the PyPI package daytona==2.24.0.
"""

import dataclasses, json, os, re, sys, tempfile, time, uuid
from enum import Enum
from pathlib import Path

if len(sys.argv) != 3 or not re.fullmatch(r"http://[0-9.]+:[0-9]+", sys.argv[1]):
    sys.exit("usage: sdk_check.py http://ADDRESS:PORT REQUESTS_JSONL")
URL = sys.argv[1]
# Left to itself, the SDK calls the live service.
for variable in [name for name in os.environ if name.startswith("DAYTONA_") or name.lower().endswith("_proxy")]:
    del os.environ[variable]
os.environ.update(DAYTONA_V2_API_URL=URL, DAYTONA_V0_API_URL=URL, DAYTONA_SANDBOX_EVENTS="0")

import httpx
from daytona import Daytona, DaytonaConfig, v2
from daytona.v2 import _core
from daytona.v2._gen import api, toolbox
from daytona.v2._gen.api.models.update_sandbox_lifecycle_policy_request import UpdateSandboxLifecyclePolicyRequest
from daytona.v2.types import SearchSandboxesOptions
from pydantic import BaseModel

SANDBOX, TOOLBOX = "/sandboxes/(?!search$|batch-wait$)[^/]+", "/toolbox/[^/]+"
# Route: (query model, body model).
ROUTES = {
    "POST /sandboxes": (None, api.CreateSandboxRequest),
    "POST /sandboxes/from-snapshot": (None, api.CreateSandboxFromSnapshotRequest),
    "GET /sandboxes/search": (SearchSandboxesOptions, None),
    f"(GET|DELETE) {SANDBOX}": (None, None),
    f"PATCH {SANDBOX}/lifecycle-policy": (None, UpdateSandboxLifecyclePolicyRequest),
    f"POST {SANDBOX}/resume": (None, api.ResumeSandboxRequest),
    f"POST {SANDBOX}/access-token": (None, api.MintSandboxAccessTokenRequest),
    f"POST {TOOLBOX}/processes": (toolbox.CreateProcessQuery, toolbox.CreateProcessRequest),
    f"GET {TOOLBOX}/processes/[^/]+": (None, None),
    f"GET {TOOLBOX}/processes/[^/]+/wait": (toolbox.WaitQuery, None),
    f"GET {TOOLBOX}/processes/[^/]+/logs": (toolbox.LogsQuery, None),
    f"POST {TOOLBOX}/files/upload": (toolbox.UploadQuery, None),
    f"GET {TOOLBOX}/files/download": (toolbox.FsPathQuery, None),
}


def wire_names(model):
    return {field.alias or name: name for name, field in model.model_fields.items() if name != "additional_properties"}


def values(enum):
    return {member.value for member in enum} - {"unknown_default_open_api"}


def strictly(model, data):
    """The models let unknown fields, Python's field names and unknown enum values through."""

    def walk(parsed, raw):
        if isinstance(parsed, Enum):
            assert raw in values(type(parsed)), f"unknown value {raw!r}"
        elif isinstance(parsed, list):
            for pair in zip(parsed, raw):
                walk(*pair)
        elif isinstance(parsed, BaseModel) and not hasattr(parsed, "actual_instance"):
            names = wire_names(type(parsed))
            for key, value in raw.items():
                assert key in names, f"unknown field {key!r}"
                walk(getattr(parsed, names[key]), value)

    parsed = model.model_validate(data)
    walk(parsed, data)
    return parsed


def check_search(query):
    """Search has no generated query model, so the SDK's own encoder is the judge."""
    names = {_core._SEARCH_WIRE_NAMES.get(f.name, f.name) for f in dataclasses.fields(SearchSandboxesOptions)}
    assert set(query) <= names, f"unknown parameters {set(query) - names}"
    _core.search_params(SearchSandboxesOptions(**{k: json.loads(query[k]) for k in ("labels", "limit") if k in query}))
    for status in query["status"].split(",") if "status" in query else []:
        assert status in values(api.SandboxStatus), f"unknown status {status!r}"


def check_request(request):
    line, query, body = f"{request['method']} {request['path']}", request["query"], request["json"]
    models = next((models for route, models in ROUTES.items() if re.fullmatch(route, line)), None)
    assert models, "unknown route"
    query_model, body_model = models
    if query_model is SearchSandboxesOptions:
        check_search(query)
    elif query_model:
        texts = {key for key, name in wire_names(query_model).items()
                 if "str" in re.findall(r"\w+", str(query_model.model_fields[name].annotation))}
        unknown = set(query) - set(wire_names(query_model))
        assert not unknown, f"unknown parameters {unknown}"
        strictly(query_model, {key: value if key in texts else json.loads(value) for key, value in query.items()})
    else:
        assert not query, "the route takes no query"
    if body_model is None:
        assert body is None, "the route takes no JSON"
    elif body is not None or body_model is not api.MintSandboxAccessTokenRequest:
        strictly(body_model, body)

    # Rules that the models state only in prose.
    if "/files/" in line:
        assert query.get("path", "").startswith("/"), "the service refuses relative paths"
    elif body_model is toolbox.CreateProcessRequest:
        assert "logs" not in query or "waitMs" in query, "logs needs waitMs"
    elif body_model is UpdateSandboxLifecyclePolicyRequest:
        assert _core.lifecycle_body(body), "the change is empty"
    elif body_model in (api.CreateSandboxRequest, api.CreateSandboxFromSnapshotRequest):
        _core.idempotency_key_text(request["headers"].get("idempotency-key"))
        policy = _core.lifecycle_body(body.get("lifecycle_policy"), creating=True)
        if body_model is api.CreateSandboxRequest:
            _core.assert_lifecycle_class_support(policy, sandbox_class="linux", persistent=bool(body.get("persistent")))


def check_log(path):
    lines = Path(path).read_text().splitlines()
    failures = 0
    for number, request in enumerate(map(json.loads, lines), 1):
        try:
            check_request(request)
        except (AssertionError, ValueError, v2.DaytonaError) as error:
            failures += 1
            print(f"request {number}, {request['method']} {request['path']}: {error}", file=sys.stderr)
    if failures:
        sys.exit(f"{failures} of {len(lines)} requests do not conform")
    print(f"checked {len(lines)} requests")


def refused(code, call):
    try:
        call()
    except v2.DaytonaError as error:
        assert error.code == code, error
    else:
        raise AssertionError(f"expected {code}")


def check_commands(sandbox):
    result = sandbox.process.run('echo "$A$B"; echo é >&2; exit 3', env={"B": "b"})
    assert (result.exit_code, result.stdout, result.stderr) == (3, "ab\n", "é\n"), result
    assert sandbox.process.run(argv=["pwd"], cwd="/").stdout == "/\n"
    assert sandbox.process.run("seq 200000").stdout.split() == [str(n + 1) for n in range(200000)]
    assert sandbox.process.run("sleep 60", execution_timeout=0.2).reason == "timed_out"
    background = sandbox.process.start("until [ -e go ]; do sleep 0.05; done; echo went")
    assert background.wait(timeout=0.2).reason == "timed_out" and background.get().state == "running"
    sandbox.process.run("touch go")
    assert background.wait(timeout=10).exit_code == 0 and background.logs().items[0].data == "went\n"


def check_files(sandbox):
    remote = sandbox.process.run('printf %s "$HOME"').stdout + "/big file"
    with tempfile.TemporaryDirectory() as directory:
        sent, received = Path(directory, "sent"), Path(directory, "received")
        sent.write_bytes(b"\r\n\r\n" + os.urandom(8 << 20) + b"\r\n--")
        sandbox.fs.upload_file(sent, remote, atomic=True)
        assert int(sandbox.process.run("wc -c < 'big file'").stdout) == sent.stat().st_size
        sandbox.fs.download_file(remote, received)
        assert received.read_bytes() == sent.read_bytes()
    sandbox.fs.write_bytes(remote, b"")
    assert sandbox.fs.read_bytes(remote) == b""
    refused("FILE_NOT_FOUND", lambda: sandbox.fs.read_bytes(remote + ".missing"))


def check_replies():
    """The SDK reads these replies leniently, so they meet the models here."""
    headers = {"authorization": "Bearer test-key", "idempotency-key": uuid.uuid4().hex}
    with httpx.Client(base_url=URL, headers=headers) as http:
        path = "/sandboxes/" + strictly(api.SandboxCreateOperation, http.post("/sandboxes", json={}).json()).id
        strictly(api.ErrorBody, http.post("/sandboxes", json={"cpu": 2}).json())
        strictly(api.Sandbox, http.get(path).json())
        strictly(api.SandboxSearchPage, http.get("/sandboxes/search").json())
        strictly(api.SandboxAccessToken, http.post(path + "/access-token").json())
        strictly(api.SandboxLifecyclePolicy, http.patch(path + "/lifecycle-policy", json={"timeout_seconds": 60}).json())
        strictly(api.AsyncOperation, http.delete(path).json())


def check_mock(client):
    key = uuid.uuid4().hex
    labels, policy = {"check": key}, {"timeout_seconds": 600, "on_timeout": "delete", "idle_expiry_seconds": -1}

    def create(image="debian"):
        return client.create(image, labels=labels, env={"A": "a"}, region="eu", lifecycle_policy=policy,
                             resources=v2.Resources(cpu=2, memory_mib=2048, disk_mib=4096), idempotency_key=key)

    first = create()
    assert first.state == "started" and create().id == first.id
    refused("IDEMPOTENCY_KEY_REUSED", lambda: create("another"))
    made = [first] + [client.create_from_snapshot("base", labels=labels, lifecycle_policy=policy) for _ in range(2)]
    page = client.search(labels=labels, limit=200)
    assert len(page.items) == 2 and page.next_cursor
    assert sorted(s.id for s in client.search_iter(labels=labels)) == sorted(s.id for s in made)

    sandbox = client.get(first.id)  # Holds no token, so it must mint one.
    assert (sandbox.labels, sandbox.region, sandbox.cpu, sandbox.memory_mib) == (labels, "eu", 2, 2048)
    assert sandbox.update_lifecycle_policy(timeout_seconds=7200).timeout_at.timestamp() > time.time() + 7000
    check_commands(sandbox)
    check_files(first)

    first.delete()
    assert client.get(first.id).state == "destroyed"
    again = create()
    assert again.id != first.id
    for sandbox in [again, *made[1:]]:
        sandbox.delete()
    refused("NOT_FOUND", lambda: client.get(str(uuid.uuid4())))


if __name__ == "__main__":
    check_log(sys.argv[2])
    with Daytona(DaytonaConfig(api_key="test-key", otel_enabled=False)) as daytona:
        check_mock(daytona.v2)
    check_replies()
    print("the SDK works against the mock")
