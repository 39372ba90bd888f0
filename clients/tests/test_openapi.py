"""The usual generators make working clients from the server's description, with no warning."""

import os
import sys
from pathlib import Path

from support import run

PACKAGES = Path(__file__).parent / "node_modules"

PYTHON = """
import sys
from typing import get_args, get_type_hints
from generated import Client
from generated.api.jobs import get_queues_by_queue_jobs_by_id as get, post_queues_by_queue_jobs as add

# The body is one job or a list of them, and the generator makes up the name of its class.
[NewJob] = [kind for kind in get_args(get_type_hints(add.sync)["body"]) if isinstance(kind, type)]
client = Client(sys.argv[1], raise_on_unexpected_status=True)
job = add.sync("emails", client=client, body=NewJob(payload={"to": "ana"}, retry_max=5, delay="1h"))
read = get.sync("emails", job.id, client=client)
print(read.payload["to"], read.status, read.retry_max)
"""

TYPESCRIPT = """
import createClient from "openapi-fetch";
import type { paths } from "./api.js";

const client = createClient<paths>({ baseUrl: "BASE_URL" });
const body = { payload: { to: "ana" }, retryMax: 5, delay: "1h" };
const params = { path: { queue: "emails" } };
const added = await client.POST("/api/v1/queues/{queue}/jobs", { params, body });
if (!added.data || Array.isArray(added.data)) throw new Error(JSON.stringify(added.error));
const path = { queue: "emails", id: added.data.id };
const { data } = await client.GET("/api/v1/queues/{queue}/jobs/{id}", { params: { path } });
console.log(JSON.stringify([data?.payload, data?.status, data?.retryMax]));
"""


def test_openapi_python_client(server, tmp_path):
    # The generator tidies its output with the ruff that is on PATH.
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    source = ["--url", f"{server.url}/api/v1/openapi.json"]
    output = ["--meta", "none", "--output-path", "generated", "--fail-on-warning"]
    generator = [sys.executable, "-m", "openapi_python_client", "generate"]
    assert "warning" not in run(*generator, *source, *output, cwd=tmp_path, env=environment).lower()
    assert run(sys.executable, "-c", PYTHON, server.url, cwd=tmp_path) == "ana waiting 5\n"


def test_openapi_typescript(server, tmp_path):
    (tmp_path / "node_modules").symlink_to(PACKAGES)
    (tmp_path / "package.json").write_text('{"type": "module"}')
    generator = PACKAGES / ".bin/openapi-typescript"
    printed = run(generator, f"{server.url}/api/v1/openapi.json", "--output", "api.d.ts", cwd=tmp_path)
    # It prints its name and then its result. Any other line is a warning.
    assert len(printed.strip().splitlines()) == 2, printed
    (tmp_path / "use.ts").write_text(TYPESCRIPT.replace("BASE_URL", server.url))
    options = ["--strict", "--module", "nodenext", "--target", "es2022", "--skipDefaultLibCheck"]
    run(PACKAGES / ".bin/tsc", *options, "use.ts", cwd=tmp_path)
    assert run("node", "use.js", cwd=tmp_path) == '[{"to":"ana"},"waiting",5]\n'
