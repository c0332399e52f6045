import pytest

from pi._runtime import iree, reference


@pytest.fixture(scope="module", params=["reference", "iree"])
def backend(request):
    if request.param == "iree" and not iree.is_installed():
        pytest.skip("IREE is not installed")
    return {"reference": reference, "iree": iree}[request.param]
