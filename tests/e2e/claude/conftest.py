import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from claude_user import User, copy_client
from clients import CLAUDE_VERSIONS


@pytest.fixture(scope="session", params=CLAUDE_VERSIONS)
def client(request: pytest.FixtureRequest) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=f"curt-{request.param}-") as directory:
        yield copy_client(request.param, Path(directory))


@pytest.fixture
def create_user(client: Path) -> Iterator[Callable[[], User]]:
    with ExitStack() as stack:

        def create() -> User:
            directory = tempfile.TemporaryDirectory(prefix="curt-", ignore_cleanup_errors=True)
            return User(Path(stack.enter_context(directory)).resolve(), client)

        yield create


@pytest.fixture
def user(create_user: Callable[[], User]) -> User:
    return create_user()
