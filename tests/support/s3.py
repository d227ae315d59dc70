"""S3 servers on loopback: moto, and SeaweedFS, which unlike moto checks signatures and checksums."""

import os
import shutil
import uuid
from contextlib import ExitStack, contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from moto.server import ThreadedMotoServer

from .processes import free_port, running
from .site import wait_until

CREDENTIALS = {"s3_access_key_id": "test-id", "s3_secret_access_key": "test-secret"}


def s3_client(url):
    config = Config(retries={"total_max_attempts": 1}, request_checksum_calculation="when_required")
    return boto3.Session(*CREDENTIALS.values(), region_name="us-east-1").client("s3", endpoint_url=url, config=config)


def new_bucket(url):
    """The settings for a new, empty bucket."""
    bucket = f"apps-{uuid.uuid4().hex[:12]}"
    s3_client(url).create_bucket(Bucket=bucket)
    s3_client(url).put_object(Bucket=bucket, Key="ready", Body=b"yes")  # a new SeaweedFS takes 20 s over this
    return {"s3_bucket": bucket, "s3_endpoint_url": url, "s3_addressing_style": "path", **CREDENTIALS}


@contextmanager
def moto():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    finally:
        server.stop()


class Seaweed:
    """Can be stopped and started again on the same ports and data."""

    def __init__(self, folder):
        assert shutil.which("weed"), "SeaweedFS is not installed: use the Make target"
        self.folder, self._stack, ports = folder, ExitStack(), {}
        for part in ("master", "volume", "filer", "s3"):
            ports |= {f"{part}.port": free_port(), f"{part}.port.grpc": free_port()}
        self.url = f"http://127.0.0.1:{ports['s3.port']}"
        self._command = [
            *("weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}"),
            *("-master.telemetry=false", "-s3.port.iceberg=0"),
            *("-master.volumeSizeLimitMB=64", "-volume.max=200", "-volume.preStopSeconds=0"),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self._stack.close()

    def start(self):
        env = os.environ | dict(zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), CREDENTIALS.values(), strict=True))
        self.process = self._stack.enter_context(
            running(self._command, self.folder / "weed.log", cwd=self.folder, env=env)
        )
        wait_until(self._stores, seconds=120, pause=0.3)

    def stop(self):
        self._stack.close()

    def _stores(self):
        assert self.process.poll() is None, (self.folder / "weed.log").read_text()[-3000:]
        client = s3_client(self.url)
        try:
            if not any(bucket["Name"] == "probe" for bucket in client.list_buckets()["Buckets"]):
                client.create_bucket(Bucket="probe")
            return client.put_object(Bucket="probe", Key="probe", Body=bytes(4096))
        except (BotoCoreError, ClientError):
            return False
