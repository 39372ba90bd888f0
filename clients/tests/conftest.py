import os
import subprocess

import pytest
from jobdeck import Client

from support import Proxy, Server

os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"]))
for name in ("JOBDECK_URL", "JOBDECK_TOKEN"):
    os.environ.pop(name, None)

CONFIG = """
[queues.flood]
limit_job_logs = 5000

[queues.fleeting]
command = ["echo", "::result", "7"]
remove_finished_jobs = true
"""


@pytest.fixture
def heartbeat_limit():
    """Long enough for a loaded machine. A test that waits for it to pass has a shorter one."""
    return "15s"


@pytest.fixture
def server(tmp_path, heartbeat_limit):
    server = Server(tmp_path, f'heartbeat_limit = "{heartbeat_limit}"{CONFIG}')
    yield server
    server.kill()


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture
def proxy(server):
    with Proxy(server) as proxy:
        yield proxy
        proxy.shutdown()


@pytest.fixture
def spawn(server, tmp_path):
    """Starts a program that knows the server's URL, and kills it when the test ends."""
    processes = []

    def spawn(*command, **environment):
        environment = {**os.environ, "JOBDECK_URL": server.url, **environment}
        processes.append(subprocess.Popen(command, cwd=tmp_path, env=environment))
        return processes[-1]

    yield spawn
    for process in processes:
        process.kill()
        process.wait()
