import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest

from mapmill_common.errors import ClusterError, UsageError
from mapmill_common.proto.master_pb2 import DescribeRequest, ListJobsRequest
from mapmill_common.proto.master_pb2_grpc import MasterStub
from mapmill_common.rpc import tls
from mapmill_common.rpc.connection import ClusterChanged, Connection, MasterAway, SecretRefused
from mapmill_common.rpc.secret import new_secret
from tests.support.harness import RealCluster, free_port, wait_until
from tests.support.isolation import require_only_loopback


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with RealCluster(tmp_path_factory.mktemp("connection")) as real:
        yield real


def list_jobs(connection):
    return connection.call(connection.master.ListJobs, ListJobsRequest())


@pytest.mark.parametrize("secret", [new_secret(), "changeme"], ids=["long", "short"])
def test_a_wrong_secret_is_named_without_any_waiting(real, secret):
    connection = Connection(real.address, secret, 1e9, 1e9)
    with closing(connection), pytest.raises(SecretRefused, match="refused the secret"):
        list_jobs(connection)


def test_a_missing_secret_is_named(real):
    with pytest.raises(ClusterError, match="MAPMILL_SECRET"):
        Connection(real.address, None)


def test_the_master_itself_lets_in_only_certificates_from_its_secret(real, tmp_path):
    def describe(channel):
        with channel:
            return MasterStub(channel).Describe(DescribeRequest(), timeout=30)

    def secure(*pems):
        options = [("grpc.ssl_target_name_override", tls.SERVER_NAME), ("grpc.enable_http_proxy", 0)]
        return grpc.secure_channel(real.address, grpc.ssl_channel_credentials(*pems), options)

    authority, certificate, key = (path.read_bytes() for path in tls.write_certs(real.secret, tmp_path))
    other = tls.make_pems(new_secret())
    assert describe(secure(authority, key, certificate)).cluster_id
    plain = grpc.insecure_channel(real.address, [("grpc.enable_http_proxy", 0)])
    for channel in (secure(authority, other.key, other.certificate), secure(authority), plain):
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            describe(channel)


def test_a_master_that_was_never_there_is_an_error():
    address = f"127.0.0.1:{free_port()}"
    connection = Connection(address, new_secret(), first_timeout_seconds=0.2)
    with closing(connection), pytest.raises(MasterAway, match=f"no master answers at {address}"):
        list_jobs(connection)


@pytest.mark.parametrize("address", ["localhost", "http://localhost:1", "localhost:99999", ""])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(UsageError, match="HOST:PORT"):
        Connection(address, new_secret())


def test_a_call_outlasts_a_restart_but_not_a_wiped_state(real, capsys):
    with ThreadPoolExecutor(1) as pool, closing(Connection(real.address, real.secret, 60, 0.1)) as connection:
        list_jobs(connection)
        real.master.kill()
        waiting = pool.submit(list_jobs, connection)
        wait_until(lambda: "waiting for the master" in capsys.readouterr().err)
        real.master.start()
        assert list(waiting.result().jobs) == []
        real.master.kill()
        shutil.rmtree(real.state)
        real.master.start()
        with pytest.raises(ClusterChanged, match="lost its state"):
            list_jobs(connection)


@pytest.mark.slow
@pytest.mark.isolated
def test_a_name_that_only_the_systems_resolver_knows_reaches_the_master(real):
    require_only_loopback()  # gRPC's own resolver would ask a name server for "127.1".
    address = real.address.replace("127.0.0.1", "127.1")
    with closing(Connection(address, real.secret)) as connection:
        assert not list_jobs(connection).jobs
