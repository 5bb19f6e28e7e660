import pytest

from mapmill_common.errors import UsageError
from mapmill_common.sizes import format_size, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [("0", 0), ("900B", 900), ("512MB", 512 << 20), ("512m", 512 << 20), (" 1.5 GiB", 3 << 29)],
)
def test_a_size_is_read_and_written_back(text, size):
    assert parse_size(text) == size == parse_size(format_size(size))


@pytest.mark.parametrize("text", ["", "MB", "-1MB", "1 XB", "1e9", "12 iB"])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(UsageError, match="like 512MB"):
        parse_size(text)
