import pytest

from support.work import APPS, History


@pytest.fixture(params=APPS)
def each_app(home, request):
    return History(home, request.param)


@pytest.fixture
def history(home):
    return History(home)
