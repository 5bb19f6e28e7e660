"""What can be checked of the deployment without starting it."""

import json
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.system.deploy.compose import ROOT
from tests.system.deploy.scraping import promtool


@pytest.mark.slow
def test_the_alert_rules_pass_their_own_tests():
    promtool("check", "config", ROOT / "deploy/prometheus/prometheus.yml")
    promtool("test", "rules", ROOT / "deploy/prometheus/alerts.test.yml")


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
def test_the_image_pins_every_dependency_within_its_range(python):
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = {
        canonicalize_name(pin.name): next(iter(pin.specifier)).version
        for pin in (Requirement(line) for line in lines if not line.startswith("#"))
        if not pin.marker or pin.marker.evaluate({"python_full_version": f"{python}.0"})
    }
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for need in map(Requirement, project["dependencies"] + extras["sql"] + extras["s3"]):
        if not need.marker or need.marker.evaluate({"python_version": python}):
            assert pins[canonicalize_name(need.name)] in need.specifier, need


def test_the_sql_extra_has_a_driver_for_each_tested_server():
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["sql"]
    assert {"psycopg", "pymysql"} <= {Requirement(need).name for need in extra}


def test_panels_use_the_provisioned_data_source_and_do_not_overlap():
    panels = json.loads((ROOT / "deploy/grafana/dashboards/mapmill.json").read_text())["panels"]
    [uid] = {panel["datasource"]["uid"] for panel in panels}
    assert f"uid: {uid}\n" in (ROOT / "deploy/grafana/provisioning/datasources/prometheus.yaml").read_text()
    cells = [
        (x, y)
        for box in (panel["gridPos"] for panel in panels)
        for x in range(box["x"], box["x"] + box["w"])
        for y in range(box["y"], box["y"] + box["h"])
    ]
    assert len(cells) == len(set(cells))
