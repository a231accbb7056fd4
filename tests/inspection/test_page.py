"""The page in a real browser."""

import dataclasses
import os
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

import lte

pytestmark = pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromedriver")
QUIET = "disable-background-networking", "disable-component-update", "disable-sync", "disable-quic"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in ("headless", "disable-gpu", *QUIET, *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        yield driver


@pytest.fixture(scope="module")
def inspection():
    return lte.inspect_program("executor", "a = 5123\nprint(a + 789)", answer=5812)


def load(browser, inspection, folder, width=1280):
    inspection.save(folder / "page.html")
    size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    browser.get((folder / "page.html").as_uri())
    return browser.find_elements("css selector", "#text span")


@pytest.mark.parametrize("width", [1280, 360])
def test_choosing_colours_the_text_and_pointing_shows_the_heads(
    browser, inspection, tmp_path, width
):
    spans = load(browser, inspection, tmp_path, width)

    def text(name):
        return browser.find_element("id", name).text

    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert spans[inspection.first_wrong] == browser.find_element("css selector", ".wrong.chosen")
    assert text("candidates").startswith("9")
    opening = [span.get_attribute("style") for span in spans]
    assert len(set(opening)) > 10

    for name, choice in {"layer": "lstm_1", "value": "forget", "unit": "7"}.items():
        Select(browser.find_element("id", name)).select_by_value(choice)
    values = [float(span.get_attribute("title")) for span in spans]
    np.testing.assert_allclose(values, inspection.arrays["lstm_1/forget"][:, 7], atol=0.01)
    assert [span.get_attribute("style") for span in spans] != opening

    index = inspection.written_from + 1
    webdriver.ActionChains(browser).move_to_element(spans[index]).perform()
    assert f"at index {index}" in text("about")
    for head, row in enumerate(browser.find_elements("css selector", "#heads td")[:4]):
        assert f"at {inspection.arrays['attention_0'][index - 1, head].argmax()}," in row.text
    spans[index].click()
    webdriver.ActionChains(browser).send_keys(Keys.ARROW_RIGHT).perform()
    assert f"at index {index + 1}" in text("about")
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_a_users_text_stays_text(browser, inspection, tmp_path):
    markup = "</script><img src=x>"
    odd = dataclasses.replace(
        inspection,
        text=markup + inspection.text[len(markup) :],
        arrays=inspection.arrays | {"<img src=y>": inspection.arrays["lstm_0/cell"]},
        prediction=dataclasses.replace(inspection.prediction, prediction=markup),
    )
    spans = load(browser, odd, tmp_path)
    assert "".join(span.get_attribute("textContent") for span in spans).startswith(markup)
    assert not browser.find_elements("tag name", "img") and browser.get_log("browser") == []
