"""The stated limits. A job that is past one is refused at once."""

FINE_BUCKETS = 1024
"""How finely a shuffle is cut when the job names no number of partitions."""

MAX_MESSAGE_BYTES = 256 << 20
MAX_JOB_BYTES = MAX_MESSAGE_BYTES // 2
"""Half of what a message may hold, which leaves room for what the master adds."""
SMALL_FILE_BYTES = 256 << 10
"""Up to this size, input files are uploaded many to a pack, and read in one go."""
MAX_RECORD_BYTES = 256 << 20
"""The largest line, CSV row or JSON item, unless `max_record_size` says otherwise."""
MAX_WHOLE_FILE_BYTES = 2 << 30
"""The largest record of `read_files`, whose files may well be videos."""
MAX_NAME_CHARACTERS = 1_000
MAX_STAGES = 20_000
MAX_TASKS = 1_000_000
"""The most tasks in one job, over all its stages."""
MAX_PARTITIONS = 100_000
MAX_UNFINISHED_JOBS = 1_000
MAX_SKIPPED_RECORDS = 100_000
MAX_ERROR_CHARACTERS = 50_000
"""A longer error text loses its middle."""
