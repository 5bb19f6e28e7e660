"""A real S3 server, SeaweedFS, on loopback."""

import json
import os
import shutil
import socket
from contextlib import ExitStack, contextmanager

import pytest

import mapmill as mm
from tests.support.harness import Process, require, wait_until
from tests.support.isolation import require_only_loopback
from tests.support.s3_relay import s3_relay

_PORTS = ("master", "volume", "filer", "s3")
_NARROW_KEYS = {
    "team": ["Read:test/team/*", "List:test/team/*", "Write:test/team/*"],
    "reader": ["Read:test"],
}
"""Each name is its own access key and secret."""
_PUBLIC_ACTIONS = ["Read:public", "List:public", "Read:flat", "List:flat", "Write:flat"]


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """One for all tests, since a new server takes many seconds over its first write."""
    with s3_server(tmp_path_factory.mktemp("s3")) as outsider:
        yield outsider


@pytest.fixture
def relay(s3):
    with s3_relay() as relay:
        yield relay


@pytest.fixture(scope="module")
def inline_on_s3(s3):
    """Its master and its tasks see each change to this process's AWS settings."""
    with mm.local(inline=True):
        yield


@contextmanager
def s3_server(folder):
    """Run one, with the AWS settings of this process, and so of its children, pointing at it alone."""
    require_only_loopback()
    require(shutil.which("weed"), "SeaweedFS's `weed` is not on PATH")
    keys = {"accessKey": "test-key", "secretKey": "test-secret"}
    identities = folder / "identities.json"
    users = [
        {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]},
        {"name": "anonymous", "actions": _PUBLIC_ACTIONS},
        *(
            {"name": name, "credentials": [{"accessKey": name, "secretKey": name}], "actions": actions}
            for name, actions in _NARROW_KEYS.items()
        ),
    ]
    identities.write_text(json.dumps({"identities": users}))
    with ExitStack() as held:  # all at once, so that no two are the same
        ports = {
            f"{name}.port{kind}": held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for name in _PORTS
            for kind in ("", ".grpc")
        }
    command = [
        *("weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-s3.port.iceberg=0", "-master.volumeSizeLimitMB=256", "-volume.max=100", "-master.peers=none"),
        *("-volume.minFreeSpace=1MiB", f"-dir={folder}", f"-s3.config={identities}"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    # By default the first write waits for seven volumes to be made.
    server = Process(command, folder / "weed.log", folder, WEED_MASTER_VOLUME_GROWTH_COPY_1=1)
    with server, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)

        def listening():
            assert server.popen.poll() is None, server.log
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", ports["s3.port"])) == 0

        wait_until(listening, "SeaweedFS to listen")
        yield Outsider()


class Outsider:
    """The bucket as any other program sees it."""

    bucket = "test"

    def __init__(self):
        import boto3

        self.client = boto3.Session().client("s3")
        for bucket in (self.bucket, "public", "flat"):
            self.client.create_bucket(Bucket=bucket)

    def put(self, key, content, bucket=bucket):
        self.client.put_object(Bucket=bucket, Key=key, Body=content)

    def keys(self, folder):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=f"{folder}/")
        return [item["Key"].removeprefix(f"{folder}/") for page in pages for item in page.get("Contents", ())]

    def read_folder(self, folder):
        return {
            name: self.client.get_object(Bucket=self.bucket, Key=f"{folder}/{name}")["Body"].read()
            for name in self.keys(folder)
            if "/" not in name
        }
