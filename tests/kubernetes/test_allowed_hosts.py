"""The cluster has no link to this machine's network, so all of this travels on the exec."""

import web


def test_a_wheel_is_installed_from_the_callers_index_and_no_other_host_is_reached(
    namespace, tmp_path
):
    web.write_index(tmp_path)
    with web.Server(web.Site, tmp_path) as site:
        namespace.env["PIP_INDEX_URL"] = f"http://127.0.0.1:{site.port}/simple"
        blocks = [
            "%pip install -q tiny",
            "import tiny; tiny.value",
            "import urllib.request; urllib.request.urlopen('https://other.test')",
        ]
        client = namespace.begin("--allow-host=pypi", *(f"--code={code}" for code in blocks))
        outputs = [result["output"].strip() for result in namespace.results(client)]
    assert outputs[1] == "7", outputs
    assert outputs[2].endswith("--allow-host other.test:443.]")
