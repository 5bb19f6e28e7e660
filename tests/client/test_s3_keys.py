"""Jobs read any key, with the fewest permissions, from a real S3 server."""

import io
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mapmill as mm
from mapmill_common.store.locations import open_store
from tests.support.isolation import ISOLATED
from tests.support.s3_relay import refusal, with_flat_keys

pytestmark = [*ISOLATED, pytest.mark.usefixtures("inline_on_s3")]


@pytest.fixture
def put_flat(relay):
    import boto3

    relay.rule, client = with_flat_keys, boto3.Session().client("s3")
    return lambda key, content: client.put_object(Bucket="flat", Key=key, Body=content)


@pytest.fixture(params=["404", "403"])
def use_keys(request, relay, monkeypatch):
    """To keys that may not list the bucket, a missing object is a 404 in SeaweedFS and a 403 at Amazon."""

    def rule(sent):
        answer = sent.forward()
        return refusal(403, "AccessDenied") if answer.status == 404 and request.param == "403" else answer

    def use(name):
        relay.rule = rule
        for variable in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(variable, name) if name else monkeypatch.delenv(variable)

    return use


def lines(*paths):
    return [line for _, line in mm.read_text(paths)]


def test_an_empty_object_with_a_folders_name_hides_nothing(put_flat):
    put_flat("marked/data", b"")
    put_flat("marked/data/a.txt", b"inside")
    for path in ("marked/data/", "marked/data", "marked", "marked/*", "mark*/data/*.txt"):
        assert mm.read_text(f"s3://flat/{path}").collect() == [("s3://flat/marked/data/a.txt", "inside")]
    assert [info.is_folder for info in open_store("s3://flat").list("marked")] == [True]


def test_a_file_and_a_folder_may_share_a_name(put_flat):
    put_flat("both/data", b"file")
    put_flat("both/data/a.txt", b"inside")
    assert lines("s3://flat/both/data") == ["file"]
    assert lines("s3://flat/both/data/") == lines("s3://flat/bot?/data/a.txt") == ["inside"]
    assert lines("s3://flat/both") == ["file", "inside"]
    open_store("s3://flat/both").delete("data")
    assert lines("s3://flat/both") == ["inside"]


def test_each_key_is_its_own_object(put_flat):
    keys = ["odd/a/b.txt", "odd/a//b.txt", "odd/a///b.txt", "odd/a/./b.txt", "odd/a/../b.txt", "odd/b.txt"]
    for key in [*keys, "/odd/b.txt"]:
        put_flat(key, key.encode())
    assert mm.read_text("s3://flat/odd").collect() == [(f"s3://flat/{key}", key) for key in sorted(keys)]
    for key in [*keys, "/odd/b.txt"]:
        assert lines(f"s3://flat/{key}") == [key]
    assert lines("s3://flat/odd/a//") == ["odd/a///b.txt", "odd/a//b.txt"]
    assert lines("s3://flat/odd/a//*.txt") == lines("s3://flat/od?/a//b.txt") == ["odd/a//b.txt"]
    with pytest.raises(mm.MapmillError, match="no input file matches"):
        lines("s3://flat/odd//b.txt")


@pytest.mark.parametrize("folder", ["a//b", "a/./b", "a/../b", "/a", "a//"])
def test_an_output_folder_that_servers_would_read_differently_is_refused(folder):
    with pytest.raises(mm.MapmillError, match="double slash"):
        mm.from_pairs({1: 2}).write_text(f"s3://test/{folder}")


def test_the_folder_markers_of_emr_are_passed_over(s3):
    table = io.BytesIO()
    pq.write_table(pa.table({"n": [1]}), table)
    for key in ("emr_$folder$", "emr/year=2020_$folder$", "emr/year=2021_$folder$", "emr/year=2020/"):
        s3.put(key, b"")
    s3.put("emr/year=2020/a.parquet", table.getvalue())
    for path in ("emr", "emr/*", "emr*"):
        assert [row["n"] for _, row in mm.read_parquet(f"s3://test/{path}")] == [1]


def test_keys_for_one_prefix_read_and_write_there(s3, use_keys):
    s3.put("team/in/a.txt", b"ours")
    s3.put("other/a.txt", b"theirs")
    use_keys("team")
    for path in ("team", "team/", "team/in", "team/i*/*.txt", "team/in/a.txt"):
        assert lines(f"s3://test/{path}") == ["ours"]
    for parts in (3, 1):
        mm.from_pairs(enumerate("abc"), splits=parts).write_text("s3://test/team/_out", overwrite=True)
    assert lines("s3://test/team/_out") == ["0\ta", "1\tb", "2\tc"]
    assert sorted(s3.keys("team/_out")) == ["_SUCCESS", "_mapmill/commit", "part-00000.txt"]
    with pytest.raises(mm.MapmillError, match="no input file matches"):
        lines("s3://test/team/none")
    with pytest.raises(mm.MapmillError, match="AccessDenied"):
        lines("s3://test/other/a.txt")


def test_keys_that_may_only_get_read_what_is_named(s3, use_keys):
    for name, content in {"a.txt": b"a", "part-00000.txt": b"part", "empty.txt": b""}.items():
        s3.put(f"named/{name}", content)
    use_keys("reader")
    assert lines(*(f"s3://test/named/{name}.txt" for name in ("a", "empty", "part-00000"))) == ["a", "part"]
    for path in ("named", "named/", "named/*.txt"):
        with pytest.raises(mm.MapmillError, match="s3:ListBucket"):
            lines(f"s3://test/{path}")


def test_an_object_that_may_be_listed_but_not_read_is_not_called_missing(s3, relay):
    s3.put("listed/a.txt", b"a")
    relay.rule = lambda request: refusal(403, "AccessDenied") if request.key else request.forward()
    with pytest.raises(mm.MapmillError, match="s3:GetObject"):
        lines("s3://test/listed/a.txt")


def test_a_public_bucket_is_read_with_no_keys(s3, use_keys):
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
    s3.put("books/a.txt", b"open", bucket="public")
    use_keys(None)
    assert lines("s3://public/books") == lines("s3://public") == ["open"]
    with pytest.raises(mm.MapmillError, match="no AWS keys were found"):
        lines("s3://test/books")


def test_keys_that_may_not_read_the_commit_get_no_mix_of_old_and_new_parts(s3, relay):
    mm.from_pairs({0: "a"}).write_text("s3://test/hidden")
    relay.rule = lambda request: refusal(403) if "_mapmill" in request.key else request.forward()
    assert lines("s3://test/hidden") == ["0\ta"]
    s3.client.delete_object(Bucket="test", Key="hidden/_SUCCESS")  # as while it is overwritten
    with pytest.raises(mm.MapmillError, match="_mapmill/commit"):
        lines("s3://test/hidden")


@pytest.mark.parametrize(
    ("code", "cause"), [("InvalidObjectState", "archived"), ("RequestTimeTooSkewed", "clock")]
)
def test_a_403_that_has_another_cause_is_not_blamed_on_the_keys(s3, relay, code, cause):
    s3.put("cold/a.txt", b"a\n")
    relay.rule = lambda sent: (
        refusal(403, code) if sent.method == "GET" and sent.key == "cold/a.txt" else sent.forward()
    )
    with pytest.raises(mm.MapmillError, match=rf"cold/a\.txt: .*{cause}"):
        lines("s3://test/cold/a.txt")
