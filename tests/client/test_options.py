import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import mapmill as mm
from mapmill.options import current_name, current_options


def test_an_inner_block_changes_only_what_it_names():
    with mm.options(name="outer", max_attempts=2, task_timeout=5, split_size="1KB"):
        with mm.options(task_timeout=None, backups=False):
            inner, name = current_options(), current_name()
        outer = current_options()
    assert (name, inner.max_attempts, inner.split_size) == ("outer", 2, 1024)
    assert (inner.task_timeout_seconds, inner.no_backups) == (0, True)
    assert (outer.task_timeout_seconds, outer.no_backups) == (5, False)
    assert current_options().max_attempts == 0


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("name", 7),
        ("split_size", 0),
        ("split_size", 1.5),
        ("max_attempts", 0),
        ("max_attempts", True),
        ("task_timeout", -1),
        ("task_timeout", float("nan")),
        ("task_timeout", "5"),
        ("skip_bad_records", -1),
        ("backups", "no"),
        ("priority", 2**40),
    ],
)
def test_a_wrong_option_is_refused_by_name(name, value):
    with pytest.raises(mm.MapmillError, match=name):
        mm.options(**{name: value})


def test_a_thread_has_the_main_threads_options_and_keeps_its_own_to_itself():
    seen, inside, done = [], threading.Event(), threading.Event()

    def work():
        with mm.options(priority=2):
            seen.append((current_options().max_attempts, current_options().priority))
            inside.set()
            done.wait()

    thread = threading.Thread(target=work)
    with mm.options(max_attempts=7, priority=1):
        thread.start()
        inside.wait()
        seen.append((current_options().max_attempts, current_options().priority))
        done.set()
        thread.join()
    assert seen == [(7, 2), (7, 1)]


def priority():
    return current_options().priority


def beside_a_block(coroutine):
    """What the coroutine gives while another one waits inside a block."""

    async def both():
        entered, done = asyncio.Event(), asyncio.Event()

        async def hold():
            with mm.options(priority=9):
                entered.set()
                await done.wait()

        holder = asyncio.create_task(hold())
        await entered.wait()
        try:
            return await coroutine()
        finally:
            done.set()
            await holder

    return asyncio.run(both())


def test_a_coroutine_does_not_get_the_block_of_another():
    async def look():
        with mm.options(max_attempts=2):
            inside = priority()
        return inside, priority(), await asyncio.to_thread(priority)

    assert beside_a_block(look) == (0, 0, 0)
    with mm.options(priority=1):
        assert beside_a_block(look) == (1, 1, 1)


def test_threads_inside_a_coroutines_block_get_it():
    async def look():
        with mm.options(priority=3), ThreadPoolExecutor(1) as pool:
            of_loop = await asyncio.get_running_loop().run_in_executor(None, priority)
            return of_loop, pool.submit(priority).result(), await asyncio.to_thread(priority)

    assert asyncio.run(look()) == (3, 3, 3)


def test_a_thread_that_could_serve_either_coroutine_is_refused():
    async def on_the_loops_threads():
        await asyncio.get_running_loop().run_in_executor(None, priority)

    async def in_a_second_block():
        with mm.options(priority=3), ThreadPoolExecutor(1) as pool:
            pool.submit(priority).result()

    for look in (on_the_loops_threads, in_a_second_block):
        with pytest.raises(mm.UsageError, match=r"asyncio\.to_thread"):
            beside_a_block(look)
