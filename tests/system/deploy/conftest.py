import shutil

import pytest

from tests.support.harness import require
from tests.system.deploy.compose import Compose, compose_command


@pytest.fixture(scope="package")
def has_compose():
    require(compose_command(), "needs Docker and Compose")


@pytest.fixture(scope="module")
def compose(has_compose):
    """A Compose project with nothing started yet."""
    with Compose() as project:
        yield project
        print(project("logs", "--no-color", "--tail", "30"))  # shown when the last test fails


@pytest.fixture
def browser_page():
    """A page in a real browser. Any script error, dialog or breach of the content policy fails the test."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    require(program, "needs Chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        troubles = []
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: (troubles.append(dialog), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
        yield page
        assert not troubles
