"""Reading the master's HTTP port, and Prometheus's."""

import http.client
import json
import shutil
import subprocess
from urllib.parse import urlencode

from prometheus_client.parser import text_string_to_metric_families

from tests.support.harness import require


def get(address, path, method="GET", **headers):
    """The response, with its body as `.text`."""
    connection = http.client.HTTPConnection(address, timeout=30)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response
    finally:
        connection.close()


def metric(address, name, **labels):
    families = text_string_to_metric_families(get(address, "/metrics").text)
    [value] = [s.value for family in families for s in family.samples if (s.name, s.labels) == (name, labels)]
    return value


def page_state(address, job=""):
    return json.loads(get(address, f"/state.json?job={job}").text)


def query(prometheus, expression):
    response = get(prometheus, f"/api/v1/query?{urlencode({'query': expression})}")
    assert response.status == 200, response.text
    return [float(series["value"][1]) for series in json.loads(response.text)["data"]["result"]]


def promtool(*arguments, text=""):
    require(shutil.which("promtool"), "needs promtool")
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
