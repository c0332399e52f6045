import pytest


@pytest.fixture(params=["reference", "iree"])
def backend(request):
    return request.param
