"""The object store keeps a folder's promises, against a real server."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from mapmill_common.errors import InputError, OutputError, OutputExists, StoreError
from mapmill_common.store.base import Part, PublishingInterrupted
from mapmill_common.store.folder import FolderStore
from mapmill_common.store.locations import Stores, open_store
from mapmill_common.store.s3 import settling
from mapmill_common.store.s3.bucket import Bucket
from tests.support.isolation import ISOLATED
from tests.support.s3_relay import Request, refusal

pytestmark = ISOLATED


@pytest.fixture
def prefix():
    return os.urandom(4).hex()


@pytest.fixture
def store(s3, prefix):
    return open_store(f"s3://test/{prefix}")


def write(store, path, content):
    with store.create(path) as file:
        file.write(content)


def make_parts(store, word, count):
    """Parts in the store, and the folder that they should become."""
    expected = {f"part-{i:05}.txt": f"{word} {i}\n".encode() for i in range(count)}
    job = f".mapmill/cluster/jobs/{os.urandom(4).hex()}"
    parts = [Part(name, store, f"{job}/{i}") for i, name in enumerate(expected)]
    for part in parts:
        write(store, part.path, expected[part.name])
    return parts, expected | {"_SUCCESS": b""}


def read_folder(store, folder):
    return {
        i.path.removeprefix(f"{folder}/"): store.open(i.path, i.version).read() for i in store.list(folder)
    }


def test_files_behave_as_in_a_folder(store, tmp_path):
    content = os.urandom(700_000)

    def story(store):
        write(store, "a/b c+é%.bin", content)
        write(store, "a/empty", b"")
        write(store, "a/sub/x", b"x")
        with pytest.raises(ZeroDivisionError), store.create("a/never") as file:
            file.write(b"half")
            raise ZeroDivisionError
        yield sorted((i.path, i.is_folder or i.size) for i in store.list("a"))
        yield [store.stat(path) is None for path in ("a", "a/", "a/em", "a/empty", "nothing", "")]
        for start, size in [(0, 0), (5, 9), (699_990, 99), (700_000, 1), (-4, 9), (-9, 2), (-800_000, 3)]:
            yield store.read("a/b c+é%.bin", start, size)
        yield store.read("a/empty", -8, 8), store.open("a/empty").read()
        file = store.open("a/b c+é%.bin")
        yield file.seek(-3, 2), file.read(), file.seek(1), file.read(300_000), file.tell()
        for missing in (lambda: store.open("a/no"), lambda: store.read("a/no", 0, 1)):
            with pytest.raises(FileNotFoundError):
                missing()
        for outside in ("../x", "/x", "a/../../x"):
            with pytest.raises(StoreError):
                store.stat(outside)
        with pytest.raises(StoreError):
            store.delete("")
        for path in ("a/sub", "a/em", "a/empty"):
            store.delete(path)
        yield [i.path for i in store.list("a") if not i.is_folder], list(store.list("nothing"))

    assert list(story(store)) == list(story(FolderStore(tmp_path)))


def test_a_listing_and_a_deletion_go_past_a_thousand_objects(s3, store, prefix):
    names = [f"many/{i:04}" for i in range(1_100)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: s3.put(f"{prefix}/{name}", b""), names))
    assert sorted(info.path for info in store.list("many")) == names
    store.delete("many")
    assert s3.keys(prefix) == []


def test_a_replaced_object_is_never_mixed_with_the_old_one(store):
    write(store, "a", b"1" * 600_000)
    version = store.stat("a").version
    file = store.open("a", version)
    assert file.read(1) == b"1"
    write(store, "a", b"2" * 600_000)
    with pytest.raises(InputError, match="changed"):
        file.read()
    with pytest.raises(InputError, match="changed"):
        store.open("a", version)


def test_touching_an_upload_keeps_its_content_and_version(store):
    path = ".mapmill/cluster/uploads/digest"
    write(store, path, b"kept")
    before = store.stat(path)
    store.touch(path)
    assert store.open(path, before.version).read() == b"kept"


def test_wrong_keys_and_a_missing_bucket_are_named(s3, monkeypatch):
    with pytest.raises(StoreError, match="no bucket 'absent'"):
        open_store("s3://absent/x").stat("a")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    store, path = Stores(None).resolve("s3://test/a")
    with pytest.raises(StoreError, match=r"s3://test/a.*AWS_SECRET_ACCESS_KEY"):
        store.stat(path)


def test_overwriting_follows_the_rules_of_folders(s3, store, prefix, tmp_path):
    five, _ = make_parts(store, "old", 5)
    two, expected = make_parts(FolderStore(tmp_path), "new", 2)
    store.publish("out", five, overwrite=False)
    store.publish("out", five, overwrite=False)  # as a restarted master does
    with pytest.raises(OutputExists, match="overwrite=True"):
        store.publish("out", two, False)
    store.publish("out", two, overwrite=True)
    assert s3.read_folder(f"{prefix}/out") == read_folder(store, "out") == expected
    assert sorted(s3.keys(f"{prefix}/out")) == sorted([*expected, "_mapmill/commit"])
    write(store, "out/notes.txt", b"mine")
    with pytest.raises(OutputExists, match=r"notes\.txt"):
        store.publish("out", five, True)
    assert read_folder(store, "out") == expected | {"notes.txt": b"mine"}


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_publishers_that_race_one_is_left(s3, store, prefix, overwrite):
    rivals = [make_parts(store, f"job{i}", i + 1) for i in range(4)]
    for folder in ("a", "b", "c")[: 1 if overwrite else 3]:
        with ThreadPoolExecutor(4) as pool:
            tries = [pool.submit(store.publish, folder, parts, overwrite) for parts, _ in rivals]
        winners = [expected for (_, expected), t in zip(rivals, tries, strict=True) if not t.exception()]
        assert all(isinstance(t.exception(), OutputExists | None) for t in tries)
        assert len(winners) == (4 if overwrite else 1)
        assert s3.read_folder(f"{prefix}/{folder}") == read_folder(store, folder)
        assert read_folder(store, folder) in winners
        assert not any(key.endswith(".staged") for key in s3.keys(f"{prefix}/{folder}"))


class Killed(BaseException):
    pass


def publish_until_killed(store, folder, parts, overwrite, writes):
    """Let only the first `writes` writes reach the bucket. True if the publishing finished."""
    count = itertools.count()

    def mortal(method):
        def call(*arguments):
            if next(count) >= writes:
                raise Killed
            return method(*arguments)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("put", "swap", "copy", "delete"):
            patch.setattr(Bucket, name, mortal(getattr(Bucket, name)))
        try:
            store.publish(folder, parts, overwrite)
        except Killed:
            return False
    return True


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_publisher_may_die_after_any_write(s3, store, prefix, overwrite, monkeypatch):
    monkeypatch.setattr(settling, "LEASE_SECONDS", 0.2)
    old_parts, old = make_parts(store, "old", 3) if overwrite else ([], {})
    parts, new = make_parts(store, "new", 2)
    later_parts, later = make_parts(store, "later", 1)
    seen = []
    for writes in itertools.count():
        folder = f"out{writes}"
        if overwrite:
            store.publish(folder, old_parts, False)
        finished = publish_until_killed(store, folder, parts, overwrite, writes)
        seen.append(read_folder(store, folder))
        assert seen[-1] in (old, new)
        assert (store.stat(folder) is None) == (seen[-1] == {})
        assert (store.stat(f"{folder}/part-00002.txt") is not None) == ("part-00002.txt" in seen[-1])
        outside = s3.read_folder(f"{prefix}/{folder}")
        assert "_SUCCESS" not in outside or outside in (old, new)
        if writes % 4 == 3 and seen[-1] == new:
            store.finish_publishing(folder, parts)
            assert s3.read_folder(f"{prefix}/{folder}") == new
        # Either the same job comes back, or another takes the folder.
        again, expected = (parts, new) if writes % 2 else (later_parts, later)
        store.publish(folder, again, overwrite or (again is later_parts and seen[-1] == new))
        assert s3.read_folder(f"{prefix}/{folder}") == read_folder(store, folder) == expected
        if finished:
            break
    assert seen[0] == old and seen[-1] == new


@pytest.fixture
def faults(relay):
    """The relay takes the first entry of this list, (method, fault), when the method fits."""
    plan = []

    def rule(request):
        kind = "CONDITIONAL" if request.is_conditional else request.method
        fault = plan.pop(0)[1] if plan and plan[0][0] == kind else None
        if isinstance(fault, int):
            return refusal(fault)
        answer = request.forward()
        if fault == "half":
            return answer._replace(body=answer.body[: len(answer.body) // 2])
        return None if fault == "no answer" else answer

    relay.rule = rule
    return plan


def test_a_503_and_dropped_connections_change_nothing(faults, store):
    content = os.urandom(100_000)
    faults += [("PUT", 503), ("GET", 503), ("GET", "half"), ("GET", "no answer")]
    write(store, "a", content)
    assert store.open("a").read() == content
    parts, expected = make_parts(store, "word", 1)
    faults.append(("CONDITIONAL", "no answer"))
    store.publish("out", parts, overwrite=False)
    assert read_folder(store, "out") == expected
    assert faults == []


def test_a_server_that_stays_down_is_an_error(faults, prefix, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    store = open_store(f"s3://test/{prefix}")
    faults += [("GET", 503), ("PUT", 503)]
    with pytest.raises(StoreError, match="503"):
        store.read("a", 0, 1)
    with pytest.raises(OutputError):
        store.publish("out", make_parts(FolderStore(tmp_path), "x", 1)[0], False)
    assert store.stat("out") is None


def test_a_request_gets_all_its_tries_after_many_have_used_up_theirs(relay, store, monkeypatch):
    write(store, "a", b"content")
    monkeypatch.setattr("botocore.endpoint.time", SimpleNamespace(sleep=lambda _: None))
    relay.rule = lambda _: refusal(500)
    for _ in range(25):
        relay.requests.clear()
        with pytest.raises(StoreError, match="500"):
            store.read("a", 0, 9)
        assert len(relay.requests) == 6
    relay.requests.clear()
    relay.rule = lambda request: request.forward() if len(relay.requests) == 6 else None
    assert store.read("a", 0, 9) == b"content"


def test_a_409_for_the_commit_or_its_renewal_is_tried_again(relay, s3, store, prefix):
    commits = itertools.count()
    relay.rule = lambda request: (
        refusal(409, "ConditionalRequestConflict")
        if request.is_conditional and next(commits) % 4 < 3
        else request.forward()
    )
    parts, expected = make_parts(store, "word", 2)
    store.publish("out", parts, overwrite=False)
    assert s3.read_folder(f"{prefix}/out") == expected
    assert next(commits) == 8


def test_a_server_without_conditional_writes_is_named(relay, s3, store, prefix):
    relay.rule = lambda request: refusal(412) if request.is_conditional else request.forward()
    with pytest.raises(OutputError, match="conditional write"):
        store.publish("out", make_parts(store, "word", 1)[0], overwrite=False)
    assert s3.keys(f"{prefix}/out") == []


def test_a_publisher_that_was_taken_over_after_its_commit_leaves_the_later_output(
    relay, s3, store, prefix, monkeypatch
):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.setattr(settling, "LEASE_SECONDS", 0.2)
    store = open_store(f"s3://test/{prefix}")
    (first, _), (second, expected) = make_parts(store, "first", 2), make_parts(store, "second", 1)
    relay.rule = lambda request: refusal(500) if request.key.endswith("01.txt") else request.forward()
    with pytest.raises(PublishingInterrupted) as interrupted:
        store.publish("out", first, overwrite=False)
    relay.rule = Request.forward
    store.publish("out", second, overwrite=True)
    interrupted.value.resume()
    assert s3.read_folder(f"{prefix}/out") == read_folder(store, "out") == expected


def test_a_folder_that_has_lost_a_staged_part_can_be_written_again(s3, store, prefix, monkeypatch):
    monkeypatch.setattr(settling, "LEASE_SECONDS", 0.2)
    s3.put(f"{prefix}/out/_mapmill/commit", b'{"token": "gone", "parts": ["part-00000.txt"]}')
    with pytest.raises(StoreError, match="write it again"):
        read_folder(store, "out")
    parts, expected = make_parts(store, "word", 1)
    store.publish("out", parts, overwrite=True)
    assert read_folder(store, "out") == expected
