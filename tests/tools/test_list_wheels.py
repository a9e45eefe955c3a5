import tomllib

from provisioner.network.index import IndexFile
from provisioner.network.url import Url
from tools.list_wheels import table


def test_only_final_releases_are_listed_with_their_first_upload():
    uploads = {
        "torch-1.9.0-cp39-cp39-manylinux1_x86_64.whl": "2021-06-17",
        "torch-1.9.0-2-cp310-cp310-manylinux1_x86_64.whl": "2021-07-01",
        "torch-1.9.0-cp38-none-macosx_11_0_arm64.whl": "2021-06-15",
        "torch-1.10.0rc1-cp39-cp39-win_amd64.whl": "2021-10-01",
    }
    page = Url("https://example.invalid/")
    files = [
        IndexFile(name=name, page=page, link=name, sha256=None, uploaded=day)
        for name, day in uploads.items()
    ]
    data = {"distributions": [{"origin": "official", "names": ["torch"]}], "release": []}
    (patch,) = tomllib.loads(table(data, lambda _: files))["wheels"]["torch"].values()
    assert str(patch.pop("date")) == "2021-06-15"
    assert patch == {"linux-64": "3.9 3.10", "osx-arm64": "3.8"}
