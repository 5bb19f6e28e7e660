import pytest

from tests.client.streaming.programs import (
    PROGRAMS,
    output_lines,
    pipeline_lines,
    write_latin_1,
    write_programs,
)
from tests.support.harness import MAPMILL, run

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def test_streaming_jobs_agree_with_the_shell_pipeline(compose, tmp_path):
    compose.up(2)
    cluster = {"MAPMILL_MASTER": compose.address, "MAPMILL_SECRET": compose.secret()}
    write_latin_1(tmp_path / "words.txt")
    for language in PROGRAMS:
        flags = [*write_programs(tmp_path, language), "-numReduceTasks", 2, "-D", "mapreduce.job.maps=4"]
        command = [*MAPMILL, "streaming", "-input", "words.txt", "-output", language, *flags]
        done = run(command, tmp_path, **cluster)
        assert done.returncode == 0, done.stderr
        assert output_lines(tmp_path / language) == pipeline_lines(tmp_path, "words.txt")
