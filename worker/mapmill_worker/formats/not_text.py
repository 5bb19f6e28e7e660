"""Say why a file is not text, going by its ending and by a NUL in its first line. Nothing is guessed."""

from mapmill_common.splits import COMPRESSED_ENDINGS, compression_of
from mapmill_worker.formats.file_range import FileSource

_OTHER_FORMATS = {
    "zip jar": "a zip archive; unpack it first",
    "tar tgz tbz2 txz": "a tar archive; unpack it first",
    "7z rar": "an archive; unpack it first",
    "xlsx xlsm xlsb ods": "a spreadsheet's workbook, such as Excel's; save its sheet as CSV first",
    "parquet": "a Parquet file; use read_parquet",
    "orc avro feather arrow": "a binary table; convert it to Parquet first",
    "sqlite sqlite3": "a SQLite database; use read_sql",
    "snappy lz4 lzo deflate": "compressed in a way that mapmill cannot read; use gzip, bzip2, xz or zstd",
    "gzip bzip2 zstd": "compressed; rename it to end in .gz, .bz2 or .zst",
    "pdf docx pptx odt": "a document; read_files(path) gives its bytes",
}
# Not .xls, under which many programs export plain text. A real workbook has a NUL in its first line.
_BY_ENDING = {end.encode(): what for endings, what in _OTHER_FORMATS.items() for end in endings.split()}
_DOUBTFUL = {*_BY_ENDING, *(ending[1:] for ending in COMPRESSED_ENDINGS)}


def ending_of(name: bytes) -> bytes:
    """A file's ending in lower case, without the dot, and ignoring the ending of a compression."""
    if compression_of(name):
        name = name.rpartition(b".")[0]
    _, dot, ending = name.rpartition(b".")
    return ending.lower() if dot else b""


def why_not_text(source: FileSource, start: bytes) -> str | None:
    """`start` is the beginning of the file in UTF-8, or empty where that is not at hand."""
    # This runs for each of very many small files, so a usual ending is ruled out first, cheaply.
    if (
        source.name.rpartition(b".")[2].lower() in _DOUBTFUL
        and (ending := ending_of(source.name)) in _BY_ENDING
    ):
        return f"the ending .{ending.decode()} says that this is not text, but {_BY_ENDING[ending]}"
    if (nul := start.find(0)) < 0:
        return None
    # In UTF-16 a line end has a NUL after it, and in some scripts that is the line's only one.
    before = start[:nul].lstrip(b"\r\n")[:-1]
    if b"\n" in before or b"\r" in before:
        return None
    return (
        f"the first line holds a NUL, which {source.format.encoding or 'UTF-8'} text does not. "
        'If the file is UTF-16, pass encoding="utf-16", or encoding="utf-16-le" where it has no byte order '
        "mark. If it is compressed, its name must end in .gz, .bz2, .xz or .zst. For an archive, an Excel "
        "workbook or another binary file, or if the NUL is meant, read_files(path) gives the bytes"
    )
